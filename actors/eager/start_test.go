package eager_test

import (
	"testing"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func init() {
	eager.StartMaster = func(t *testing.T, clock *sched.Simulation) *eager.Client {
		config := actors.Config{Name: device.Task("master", 0), Ops: graph.NewRegistry()}
		sched.Set(&config, clock)
		task := actors.Start(config)
		t.Cleanup(task.Close)
		session, err := task.NewSession()
		expect.OK(t, err)
		client, err := session.NewEager(eager.Options{})
		expect.OK(t, err)
		return client
	}
}
