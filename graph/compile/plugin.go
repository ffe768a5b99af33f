package compile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/messages/errs"
)

func (u *unit) runPlugin(plugin optimize.Plugin) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("optimizer plug-in %q: %w", plugin.Name, errs.From(err))
		}
	}()
	item := u.item()
	preserved, before := item.Preserved(), portSignatures(u.graph)
	optimized, err := callGuarded(u.ctx, plugin, item)
	if err != nil {
		return err
	}
	u.graph = optimized
	u.roots = append(u.nodesNamed(preserved), ports(optimized, "_Retval")...)
	optimized.Prune(u.roots)
	if !slices.Equal(portSignatures(optimized), before) {
		return errs.Invalid("the plug-in changed the graph's _Arg or _Retval nodes")
	}
	if err := u.check(); err != nil {
		return err
	}
	return u.checkDevices()
}

// portSignatures describes what a step's caller relies on in the _Arg and _Retval nodes.
func portSignatures(g *graph.Graph) (signatures []string) {
	for _, n := range append(ports(g, "_Arg"), ports(g, "_Retval")...) {
		signatures = append(signatures, fmt.Sprintln(n.Op, n.Type("T"), n.Int("index")))
	}
	return signatures
}

// callGuarded outlives a plug-in that panics or overruns. After an error the item may still be in use.
func callGuarded(ctx context.Context, p optimize.Plugin, item *optimize.Item) (*graph.Graph, error) {
	timeout := cmp.Or(p.Timeout, time.Minute)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errs.New(codes.DeadlineExceeded, "the plug-in took longer than its limit of %v", timeout))
	defer cancel()
	var optimized *graph.Graph
	done := make(chan error, 1)
	go func() {
		err := errs.New(codes.Internal, "the plug-in called runtime.Goexit instead of returning")
		defer func() {
			if value := recover(); value != nil {
				err = errs.New(codes.Internal, "the plug-in panicked: %v", value)
			}
			done <- err
		}()
		optimized, err = callPlugin(ctx, p, item)
	}()
	select {
	case err := <-done:
		return optimized, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// callPlugin returns the graph that a plug-in makes of an item, if it is valid.
func callPlugin(ctx context.Context, p optimize.Plugin, item *optimize.Item) (optimized *graph.Graph, err error) {
	var state any
	if p.Create != nil {
		if state, err = p.Create(); err != nil {
			return nil, err
		}
	}
	if p.Destroy != nil {
		defer p.Destroy(state)
	}
	preserved := item.Preserved()
	if optimized, err = p.Optimize(ctx, state, item); err != nil {
		return nil, err
	}
	if optimized == nil {
		return nil, errs.Invalid("the plug-in returned no graph")
	}
	for _, name := range preserved {
		if optimized.Node(name) == nil {
			return nil, errs.Invalid("the plug-in dropped node %q, which must be preserved", name)
		}
	}
	// A round trip checks each node against its signature, whatever was done to its fields.
	if err = optimized.Validate(); err == nil {
		optimized, err = graph.Import(optimized.Def(), optimized.Library.Ops())
	}
	if err != nil {
		return nil, fmt.Errorf("the plug-in returned an invalid graph: %w", err)
	}
	return optimized, nil
}
