package cluster_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func FuzzAClusterFileIsInvalidOrHasMembers(f *testing.F) {
	f.Add([]byte(`{"cluster": {"worker": ["127.0.0.1:1", "[::1]:2"], "ps": {"3": "localhost:3"}}, "task": {"type": "ps", "index": 3}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := cluster.ParseConfig(data)
		if err != nil {
			expect.Error(t, err, codes.InvalidArgument)
			return
		}
		members, err := config.Spec.Members(device.Task(config.Job, config.Task))
		expect.OK(t, err)
		for _, member := range members {
			name, err := device.Parse(member.Task.String())
			expect.OK(t, err)
			expect.Equal(t, "the task's name", name, member.Task)
		}
	})
}
