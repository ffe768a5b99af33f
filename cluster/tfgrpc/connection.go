package tfgrpc

import (
	"context"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"

	"github.com/tensortroupe/troupe/actors"
)

// connections lets a call find the connection that it came on.
type connections struct{}

type connectionKey struct{}

// connection is a context that ends when a connection does.
type connection struct {
	context.Context
	end context.CancelFunc
}

func (connections) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	c := new(connection)
	c.Context, c.end = context.WithCancel(context.Background())
	return context.WithValue(ctx, connectionKey{}, c)
}

func (connections) HandleConn(ctx context.Context, event stats.ConnStats) {
	if _, ended := event.(*stats.ConnEnd); ended {
		ctx.Value(connectionKey{}).(*connection).end()
	}
}

func (connections) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context { return ctx }

func (connections) HandleRPC(context.Context, stats.RPCStats) {}

// renewLease notes a call. Those from other nodes don't count, or they would keep each other's contexts alive.
func renewLease(ctx context.Context, session *actors.Session) {
	if agent := metadata.ValueFromIncomingContext(ctx, "user-agent"); len(agent) == 0 || !strings.HasPrefix(agent[0], description) {
		session.RenewLease(ctx.Value(connectionKey{}).(*connection))
	}
}
