package tfgrpc_test

import (
	"errors"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// contextProbe is the [cluster.Faults] that hands over each context actor as it starts.
type contextProbe chan actors.Actor

func (p contextProbe) Install(task *actors.Config)                 { task.Probe = p }
func (contextProbe) Intercept(r network.Receiver) network.Receiver { return r }
func (contextProbe) Op(n *op.Node) *op.Def                         { return n.Def }

func (p contextProbe) Started(a actors.Actor) actors.Fate {
	if a.Kind == "context" {
		p <- a
	}
	return nil
}

func TestAContextWhoseActorCrashesIsForgotten(t *testing.T) {
	started := make(contextProbe, 2)
	c, _ := twoWorkers(t, cluster.Config{Faults: started})
	connect([]client{c})
	(<-started).Crash(errors.New("a planted bug"))
	var err error
	eventually(t, "the context is forgotten", func() bool {
		_, err = try[tfpb.KeepAliveResponse](c, "eager.EagerService/KeepAlive", &tfpb.KeepAliveRequest{ContextId: contextID})
		return err != nil
	})
	expect.Error(t, err, codes.Aborted, "no context", "the context failed", "a planted bug")
	connect([]client{c})[0].do(put(1, 1))
}
