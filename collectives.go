package troupe

import (
	"context"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Reduction is how a collective combines its members' tensors, element by element.
type Reduction int

// The reductions.
const (
	Sum Reduction = iota
	Mean
	Product
	Min
	Max
)

func (rt *Runtime) reduce(ctx context.Context, name string, r Reduction, members []*Handle) ([]*Handle, error) {
	ops := map[Reduction][2]string{Sum: {"Add", "Id"}, Mean: {"Add", "Div"}, Product: {"Mul", "Id"}, Min: {"Min", "Id"}, Max: {"Max", "Id"}}
	pair, ok := ops[r]
	if !ok {
		return nil, errs.Invalid("there is no reduction %d; the choices are Sum, Mean, Product, Min and Max", r)
	}
	return rt.eager.Exchange(ctx, name, op.With("merge_op", pair[0], "final_op", pair[1]), members...)
}

// AllReduce combines tensors of one type and shape, each on a device of its own. It
// returns a result beside each, in the same order, and all have the same bits.
func (rt *Runtime) AllReduce(ctx context.Context, r Reduction, members ...*Handle) ([]*Handle, error) {
	return rt.reduce(ctx, "CollectiveReduceV2", r, members)
}

// ReduceScatter is [Runtime.AllReduce], but each member gets only its slice of the
// result's first axis. As in all collectives, members rank by device name.
func (rt *Runtime) ReduceScatter(ctx context.Context, r Reduction, members ...*Handle) ([]*Handle, error) {
	return rt.reduce(ctx, "CollectiveReduceScatterV2", r, members)
}

// AllGather gives each member all their tensors, joined along the first axis in order of device name.
func (rt *Runtime) AllGather(ctx context.Context, members ...*Handle) ([]*Handle, error) {
	return rt.eager.Exchange(ctx, "CollectiveGatherV2", nil, members...)
}

// AllToAll cuts each member's tensor into a slice for every member, along the first
// axis, and gives each member the slices for it, in order of device name.
func (rt *Runtime) AllToAll(ctx context.Context, members ...*Handle) ([]*Handle, error) {
	return rt.eager.Exchange(ctx, "CollectiveAllToAllV2", nil, members...)
}

// Broadcast returns a copy of a tensor on each of the devices, which pass it along a tree.
// It waits for the source to be computed, since they must know its shape.
func (rt *Runtime) Broadcast(ctx context.Context, source *Handle, devices ...string) ([]*Handle, error) {
	return rt.eager.Broadcast(ctx, source, devices...)
}
