package executor

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// execute runs a ready node, or sets it going. The driver calls it.
func (r *Run) execute(t Ticket) error {
	n, inputs, dead := t.node, t.inputs(), t.isDead()
	if n.derefs != nil && !dead {
		if err := dereference(inputs, n.derefs); err != nil {
			return err
		}
	}
	outputs := r.outputs[:len(n.outputs)]
	switch {
	case n.kind == recv: // The sender knows nothing of a dead control input here, so the value must still be taken.
		r.underway++
		r.host.Recv(n.port, t.place(), t)
		return nil
	case n.kind == send:
		var value *tensor.Tensor
		if !dead {
			value = inputs[0].Keep()
		}
		if !r.host.Send(n.port, t.place(), value, t) {
			r.underway++
			return nil
		}
	case n.kind == retval && dead:
		return n.deadFetch()
	case dead:
	case n.kind == retval:
		r.Results[n.port], inputs[0] = inputs[0], nil
	case n.kind == forward || n.kind >= enter && n.kind <= nextIteration:
		outputs[0], inputs[0] = inputs[0], nil
	case n.kind == arg:
		outputs[0] = r.args[n.port]
		outputs[0].Retain(1)
	default:
		cost := n.costOf(inputs)
		if cost >= op.ChunkCost || cost >= sharedCost && r.isWide() {
			r.schedule(t, cost)
			return nil
		}
		r.spent += cost
		if err := n.call(&r.context, inputs, outputs); err != nil {
			return err
		}
	}
	r.flow.complete(t, outputs, dead)
	for i := range outputs {
		outputs[i] = nil
	}
	return nil
}

// Nodes that are each too cheap for another thread are worth one together, as the lookups in a recommender's tables are.
const (
	sharedCost = op.ChunkCost / 8
	wideNodes  = 8
)

// isWide reports whether many other nodes could run now, and there are threads to share them.
func (r *Run) isWide() bool {
	return r.flow.ready.Len()+r.underway >= wideNodes && r.claim.Threads() > 1
}

func (n *node) costOf(inputs []*tensor.Tensor) int {
	if n.cost == nil {
		return op.Unbounded
	}
	return n.cost(inputs)
}

// CostOf returns the cost of a call. It is not known if estimate is nil, or panics.
func CostOf(estimate func([]*tensor.Tensor) int, inputs []*tensor.Tensor) (cost int, known bool) {
	if estimate == nil {
		return 0, false
	}
	defer func() {
		if !known {
			_ = recover()
		}
	}()
	return estimate(inputs), true
}

func dereference(inputs []*tensor.Tensor, which []int) (err error) {
	for _, i := range which {
		if inputs[i] == nil { // A Merge's dead input.
			continue
		}
		variable := op.Referent(inputs[i])
		if variable == nil {
			return errs.New(codes.Internal, "input %d should be a reference, but is %v", i, inputs[i].DType())
		}
		if inputs[i], err = variable.Read(); err != nil {
			return err
		}
	}
	return nil
}

// call runs a node's kernel, and holds it to its signature.
func (n *node) call(c *op.Context, inputs, outputs []*tensor.Tensor) error {
	if err := c.Call(n.kernel, inputs, outputs); err != nil {
		return err
	}
	for i, value := range outputs {
		switch want := n.outputs[i].dtype; {
		case value == nil && n.kind != branch && n.kind != loopKernel:
			return errs.New(codes.Internal, "the kernel did not set output %d", i)
		case value != nil && value.DType() != want && want != tensor.Invalid:
			return errs.New(codes.Internal, "the kernel's output %d is %v, but its signature says %v", i, value.DType(), want)
		}
	}
	return nil
}
