// Package collective holds the ops through which a group of devices reduce,
// gather, broadcast and exchange tensors.
//
// Who sends what to whom, and in what order values are merged, depend only on the
// size of the group and of the tensor. So every member gets the same bits on every run.
package collective

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Parts of signatures. Hints, subdivisions and orderings tune TensorFlow's
// transports, and change no result, so the kernels don't read them.
const (
	keyAttrs  = "group_size: int, group_key: int, instance_key: int, "
	keyInputs = "group_size: int32, group_key: int32, instance_key: int32"
	ordered   = "(input: T, " + keyInputs + ", ordering_token: Nordering_token * resource) -> (data: T) {is_stateless: bool = false, Nordering_token: int >= 0 = 0, "
	merging   = "merge_op: Min|Max|Mul|Add, final_op: Id|Div, "
	subdivs   = "max_subdivs_per_device: int = -1, "
	common    = "communication_hint: string = auto, timeout_seconds: float = 0} stateful distributed_communication transient"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	return []op.Op{
		define("CollectiveReduce(input: T) -> (data: T) {"+keyAttrs+merging+"subdiv_offsets: list(int), wait_for: list(int) = [], ", op.SameShape, allReduce),
		define("CollectiveReduceV2"+ordered+merging+subdivs, op.SameShape, allReduce),
		define("CollectiveReduceScatterV2"+ordered+merging+subdivs, rowsShape(func(rows, members int) int { return rows / members }), reduceScatter),
		define("CollectiveGather(input: T) -> (data: T) {"+keyAttrs+"shape: shape, ", gatheredShape, allGather),
		define("CollectiveGatherV2"+ordered, gatheredShape, allGather),
		define("CollectiveAllToAllV2"+ordered, op.SameShape, allToAll),
		define("CollectiveBcastSend(input: T) -> (data: T) {"+keyAttrs+"shape: shape, ", kernelutil.ShapeFromAttr, send),
		define("CollectiveBcastSendV2(input: T, "+keyInputs+") -> (data: T) {", op.SameShape, send),
		define("CollectiveBcastRecv() -> (data: T) {"+keyAttrs+"shape: shape, ", kernelutil.ShapeFromAttr, receive),
		define("CollectiveBcastRecvV2("+keyInputs+", shape: Tshape) -> (data: T) {Tshape: int32|int64 = int32, ", kernelutil.ShapeFromInput(3), receive),
	}
}

var gatheredShape = rowsShape(func(rows, members int) int { return rows * members })

// rowsShape is the shape function of an op that changes only the first axis.
func rowsShape(resize func(rows, members int) int) op.ShapeFunc {
	return func(in *op.Inference) error {
		dims := slices.Clone(in.Inputs[0].Shape.Dims)
		if len(dims) == 0 {
			return nil
		}
		members := in.Int("group_size")
		if len(in.Inputs) > 1 {
			members, _ = in.Inputs[1].Int()
		}
		if members > 0 && dims[0] != tensor.Unknown {
			dims[0] = max(resize(dims[0], members), tensor.Unknown)
		} else {
			dims[0] = tensor.Unknown
		}
		return kernelutil.SetShapes(in, tensor.Ranked(dims...))
	}
}

func describe(name string, dtype tensor.DType, shape tensor.Shape) string {
	return fmt.Sprintf("%s of %v%v", name, dtype, shape)
}

// withRows returns a shape whose first axis has another size.
func withRows(shape tensor.Shape, rows int) tensor.Shape {
	return append(tensor.Shape{rows}, shape[1:]...)
}

func allReduce(n *op.Node) (role, error) {
	r, err := newReduction(n)
	return role{what: ofInput("all-reduce " + r.name), run: func(m *member) error {
		in := m.Inputs[0]
		switch m.route(in.Size()) {
		case ring:
			return m.reduceOnRing(r, m.OverwriteInput(0, in.DType(), in.Shape(), in), in)
		case tree:
			return m.reduceOnTree(r, m.OverwriteInput(0, in.DType(), in.Shape(), in), in)
		default: // Not in place, because the others may read the input until the end.
			return m.reduceDirectly(r, m.NewOutput(0, in.DType(), in.Shape()), func(int) *tensor.Tensor { return in })
		}
	}}, err
}

func reduceScatter(n *op.Node) (role, error) {
	r, err := newReduction(n)
	return role{what: ofInput("reduce-scatter " + r.name), run: func(m *member) error {
		in := m.Inputs[0]
		if in.Rank() == 0 || in.Shape()[0]%m.size != 0 {
			return errs.Invalid("the input's first axis must divide evenly among the %d members, but its shape is %v", m.size, in.Shape())
		}
		out := m.NewOutput(0, in.DType(), withRows(in.Shape(), in.Shape()[0]/m.size))
		if m.route(in.Size()) != tree {
			return m.reduceDirectly(r, out, func(rank int) *tensor.Tensor { return m.chunk(in, rank) })
		}
		whole := m.Temp(in.DType(), in.Shape())
		if err := m.reduceOnTree(r, whole, in); err != nil {
			return err
		}
		return m.copyAll(out, m.chunk(whole, m.rank))
	}}, err
}

func allGather(*op.Node) (role, error) {
	return role{what: ofInput("all-gather"), run: func(m *member) error {
		in := m.Inputs[0]
		if in.Rank() == 0 {
			return errs.Invalid("the input must have an axis to gather along, but is a scalar")
		}
		if err := (tensor.Shape{m.size, in.Shape()[0]}).Check(); err != nil {
			return err
		}
		out := m.NewOutput(0, in.DType(), withRows(in.Shape(), in.Shape()[0]*m.size))
		route := m.route(out.Size())
		if route == direct {
			return m.exchange(out, func(int) *tensor.Tensor { return in })
		}
		if err := m.copyAll(m.chunk(out, m.rank), in); err != nil {
			return err
		}
		if route == ring {
			return m.gatherOnRing(out, m.rank)
		}
		return m.gatherOnTree(out)
	}}, nil
}

func allToAll(*op.Node) (role, error) {
	return role{what: ofInput("all-to-all"), run: func(m *member) error {
		in := m.Inputs[0]
		if in.Rank() == 0 || in.Shape()[0] != m.size {
			return errs.Invalid("the input must have a row for each of the %d members, but its shape is %v", m.size, in.Shape())
		}
		return m.exchange(m.NewOutput(0, in.DType(), in.Shape()), func(rank int) *tensor.Tensor { return m.chunk(in, rank) })
	}}, nil
}

func send(n *op.Node) (role, error) {
	var declared tensor.PartialShape
	if len(n.InputTypes) == 1 {
		declared = n.Shape("shape")
	}
	return role{what: ofInput("broadcast"), needsSource: true, isSource: true, run: func(m *member) error {
		in := m.Inputs[0]
		if !declared.Admits(in.Shape()) {
			return errs.New(codes.Internal, `attribute "shape" is %v, but the input has shape %v`, declared, in.Shape())
		}
		m.SetOutput(0, in)
		return m.spread(in, m.rank)
	}}, nil
}

func receive(n *op.Node) (role, error) {
	dtype, declared := n.Type("T"), n.Shape("shape")
	shapeOf := func(c *op.Context) (tensor.Shape, error) {
		if len(c.Inputs) == 0 {
			if shape, ok := declared.Full(); ok {
				return shape, nil
			}
			return nil, errs.Invalid(`attribute "shape" must be fully known, but is %v`, declared)
		}
		if err := kernelutil.CheckRank(c.Inputs[3], 1, "shape"); err != nil {
			return nil, err
		}
		shape := tensor.Shape(kernelutil.Ints(c.Inputs[3]))
		return shape, shape.Check()
	}
	return role{needsSource: true, what: func(c *op.Context) string {
		shape, err := shapeOf(c)
		if err != nil {
			return fmt.Sprintf("broadcast of %v with a bad shape (%v)", dtype, err)
		}
		return describe("broadcast", dtype, shape)
	}, run: func(m *member) error {
		shape, err := shapeOf(m.Context)
		if err != nil {
			return err
		}
		return m.spread(m.NewOutput(0, dtype, shape), m.group.Source())
	}}, nil
}
