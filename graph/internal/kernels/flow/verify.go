package flow

import (
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
)

// verifyOps compare a tensor with what was inferred of it. The compiler adds them in checking mode.
func verifyOps() []op.Op {
	return []op.Op{{Signature: "_Verify(input: T) -> () {of: string, shape: shape, entries: list(int) = []} stateful portable transient", Kernel: verify}}
}

func verify(n *op.Node) (op.Kernel, error) {
	of, shape, entries := n.Str("of"), n.Shape("shape"), n.Ints("entries")
	agree := func(inferred, seen int) bool { return inferred == op.UnknownInt || inferred == seen }
	return func(c *op.Context) error {
		switch t := c.Inputs[0]; {
		case !shape.Admits(t.Shape()):
			return errs.New(codes.Internal, "%q was inferred to have shape %v, but has %v", of, shape, t.Shape())
		case len(entries) > 0 && !slices.EqualFunc(entries, op.FactOf(t).Ints, agree):
			return errs.New(codes.Internal, "%q was inferred to hold %v, but is %v", of, entries, t)
		}
		return nil
	}, nil
}
