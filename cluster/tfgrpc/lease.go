package tfgrpc

import (
	"context"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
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

// lease ends a session or a context whose client has gone. A client that exits or is killed doesn't say so.
type lease struct {
	grace time.Duration // how long it outlives its client's last connection
	idle  time.Duration // how long it lasts without a call, if that is not 0

	mu      sync.Mutex
	timer   *time.Timer
	conns   map[*connection]func() bool // how to stop watching each
	stopped bool
}

// start begins the lease with its first call.
func (l *lease) start(ctx context.Context, expire func()) {
	l.mu.Lock()
	l.conns, l.timer = map[*connection]func() bool{}, time.AfterFunc(l.grace, expire)
	l.mu.Unlock()
	l.renew(ctx)
}

// renew notes a call. Those from other nodes don't count, or they would keep each other's contexts alive.
func (l *lease) renew(ctx context.Context) {
	conn := ctx.Value(connectionKey{}).(*connection)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped || l.timer == nil {
		return
	}
	if l.conns[conn] == nil {
		if agent := metadata.ValueFromIncomingContext(ctx, "user-agent"); len(agent) > 0 && strings.HasPrefix(agent[0], description) {
			return
		}
		l.conns[conn] = context.AfterFunc(conn, func() { l.lose(conn) })
	}
	if l.idle > 0 {
		l.timer.Reset(l.idle)
	} else {
		l.timer.Stop()
	}
}

func (l *lease) lose(conn *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.conns, conn); len(l.conns) == 0 && !l.stopped {
		l.timer.Reset(l.grace)
	}
}

func (l *lease) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopped = true; l.timer != nil {
		l.timer.Stop()
	}
	for _, unwatch := range l.conns {
		unwatch()
	}
}
