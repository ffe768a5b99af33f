package eager

import (
	"context"
	"maps"
	"math"

	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Exchange runs one of the V2 collective ops, such as CollectiveReduceV2, beside each
// of the handles, as one operation. It returns each member's result, in the same order.
func (e *Client) Exchange(ctx context.Context, name string, attrs op.Attrs, handles ...*Handle) ([]*Handle, error) {
	members, err := e.useAll(handles)
	if err != nil {
		return nil, err
	}
	defer stream.Release(members)
	watchAll(handles)
	return e.collective(ctx, members, func(rank int, keys []*value) (Op, []*value) {
		attrs := maps.Clone(attrs)
		if attrs == nil {
			attrs = op.Attrs{}
		}
		attrs["Nordering_token"] = op.Attr(0)
		return Op{Name: name, Attrs: attrs}, append([]*value{members[rank]}, keys...)
	})
}

// Broadcast returns a copy of a tensor on each of the devices, which pass it along a tree.
func (e *Client) Broadcast(ctx context.Context, source *Handle, devices ...string) ([]*Handle, error) {
	shape, err := source.Shape(ctx)
	if err != nil {
		return nil, err
	}
	members, err := e.useAll([]*Handle{source})
	if err != nil {
		return nil, err
	}
	defer members[0].Release()
	source.watch()
	dims := make([]int64, len(shape))
	for i, dim := range shape {
		dims[i] = int64(dim)
	}
	shapeValue := e.constant(tensor.Of(dims))
	defer shapeValue.Release()
	ranks, sourceIsWanted := make([]int, len(devices)), false
	for i, name := range devices {
		where, err := e.site(ctx, name)
		switch {
		case err != nil:
			return nil, err
		case where.name == members[0].home().name && !sourceIsWanted:
			sourceIsWanted = true
		default:
			ranks[i], members = len(members), append(members, &value{eager: e, site: where})
		}
	}
	results, err := e.collective(ctx, members, func(rank int, keys []*value) (Op, []*value) {
		if rank == 0 {
			return Op{Name: "CollectiveBcastSendV2"}, append([]*value{members[0]}, keys...)
		}
		return Op{Name: "CollectiveBcastRecvV2", Attrs: op.With("T", source.DType())}, append(keys[:len(keys):len(keys)], shapeValue)
	})
	if err != nil {
		return nil, err
	}
	if !sourceIsWanted {
		results[0].Release()
	}
	copies := make([]*Handle, len(devices))
	for i, rank := range ranks {
		copies[i] = results[rank]
	}
	return copies, nil
}

// collective runs an op on the device of each member. Keys are its group size, group key and instance key.
func (e *Client) collective(ctx context.Context, members []*value, opFor func(rank int, keys []*value) (Op, []*value)) ([]*Handle, error) {
	if err := onDistinctDevices(members); err != nil {
		return nil, errs.Invalid("a collective: %w", err)
	}
	groupKey := math.MinInt32 + e.lastGroup.Add(1)&math.MaxInt32 // Graphs use keys that are not negative.
	size, key := e.constant(tensor.Scalar(int32(len(members)))), e.constant(tensor.Scalar(groupKey))
	defer stream.Release([]*value{size, key})
	devices := make([]string, len(members))
	for i, member := range members {
		devices[i] = member.home().text
	}
	work := &operation{afterwards: []func(){e.resolver.Expect(int64(groupKey), devices)}}
	for rank, member := range members {
		o, inputs := opFor(rank, []*value{size, key, key})
		p := &piece{eager: e, site: member.home(), inputs: inputs}
		var err error
		if p.signature, err = e.signature(o, inputs); err == nil {
			err = e.chooseInputs(ctx, p, false)
		}
		if err == nil {
			err = e.addKernel(ctx, work, p)
		}
		if err != nil {
			work.discard()
			return nil, err
		}
	}
	return e.submit(ctx, work)
}
