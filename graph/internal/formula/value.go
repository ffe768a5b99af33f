package formula

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Value is a tensor in a body.
type Value struct {
	DType tensor.DType
	Shape tensor.Shape

	b      *builder
	node   *node
	stored tensor.Shape // of the node's elements, which are broadcast to Shape only when that can't be put off
}

// node is some elements: an input, a constant, or the result of a function or a reduction.
type node struct {
	id       int
	size     int
	dtype    tensor.DType
	constant *tensor.Tensor
	operands []edge
	function *vector.Function

	// A reduction sees its operand as [outer, length, inner], and gives a total for each chunk of the middle axis.
	reduction            *vector.Reduction
	length, inner, chunk int

	// width is set if the node is the totals of whole rows of so many elements, or is made of those.
	width int

	users  []*node
	pass   *pass // nil if there is nothing to compute
	buffer int   // or none, if it is only ever in a register
}

const none = -1

// edge is a node as an operand. Its spans say how it is broadcast to its user.
type edge struct {
	*node
	spans []span
}

// span is some neighbouring axes of a result, along which an operand varies. A step along the innermost
// moves by low elements of the result, and all of them together have high. An operand that is not
// broadcast has the one span from 1 to its size, and a scalar has none.
type span struct{ low, high int }

func spansOf(operand, result tensor.Shape) (spans []span) {
	stride := 1
	for back := 1; back <= len(operand); back++ {
		high := stride * result[len(result)-back]
		switch last := len(spans) - 1; {
		case operand[len(operand)-back] == 1:
		case last >= 0 && spans[last].high == stride:
			spans[last].high = high
		default:
			spans = append(spans, span{stride, high})
		}
		stride = high
	}
	return spans
}

// builder holds a body's nodes. The inputs come first, and each other node follows its operands.
type builder struct {
	inputs []*tensor.Tensor
	shapes []tensor.Shape
	nodes  []*node
	read   []readInput
}

// readInput is an input on whose contents a plan depends.
type readInput struct {
	input int
	bytes string
}

func (b *builder) add(n *node, shape tensor.Shape) Value {
	n.id, n.size, n.buffer = len(b.nodes), shape.Size(), none
	b.nodes = append(b.nodes, n)
	return Value{DType: n.dtype, Shape: shape, b: b, node: n, stored: shape}
}

func (b *builder) start() []Value {
	values := make([]Value, len(b.inputs))
	for i, input := range b.inputs {
		values[i] = b.add(&node{dtype: input.DType()}, b.shapes[i])
	}
	return values
}

// finish makes sure that each output has elements of its own type and shape.
func (b *builder) finish(outputs []Value) []Value {
	for i, x := range outputs {
		if outputs[i] = x.written(); x.DType != x.node.dtype {
			outputs[i] = outputs[i].Apply("Copy")
		}
	}
	return outputs
}

// Read returns an input or a constant, such as a list of axes. The plan then serves only inputs that are equal to it.
func (x Value) Read() *tensor.Tensor {
	if x.node.constant != nil {
		return x.node.constant
	}
	if x.node.id >= len(x.b.inputs) {
		Check(errs.Invalid("a fused node can't compute its own sizes or axes"))
	}
	input := x.b.inputs[x.node.id]
	if input.Size() <= tensor.MaxRank { // The body refuses any other.
		x.b.read = append(x.b.read, readInput{x.node.id, string(input.Bytes())})
	}
	return input
}

// Constant returns a small tensor as a value of x's body.
func (x Value) Constant(t *tensor.Tensor) Value {
	return x.b.add(&node{dtype: t.DType(), constant: t.Freeze()}, t.Shape())
}

// Number returns a scalar of x's type.
func (x Value) Number(number float64) Value { return x.Constant(tensor.Scalar(number)).Cast(x.DType) }

// Reshape takes a shape of the same size.
func (x Value) Reshape(shape ...int) Value {
	x = x.written()
	x.Shape, x.stored = shape, shape
	return x
}

// Broadcast takes a shape that x broadcasts to.
func (x Value) Broadcast(shape tensor.Shape) Value {
	Check(shape.Check())
	x.Shape = shape
	return x
}

// written returns x with all the elements that it is broadcast to.
func (x Value) written() Value {
	if x.node.size == x.Shape.Size() {
		x.stored = x.Shape
		return x
	}
	return call(vector.Find("Copy", x.DType), x.Shape, []Value{x})
}

// Bitcast takes a type of the same size.
func (x Value) Bitcast(to tensor.DType) Value {
	x.DType = to
	return x
}

// Add is x + y.
func (x Value) Add(y Value) Value { return x.Apply("Add", y) }

// Sub is x - y.
func (x Value) Sub(y Value) Value { return x.Apply("Sub", y) }

// Mul is x × y.
func (x Value) Mul(y Value) Value { return x.Apply("Mul", y) }

// Div is x / y.
func (x Value) Div(y Value) Value { return x.Apply("Div", y) }

// Apply returns a function from package vector of x and some others, which are broadcast together.
// If there is none for their type, it is computed in a wider one.
func (x Value) Apply(name string, others ...Value) Value {
	operands := append([]Value{x}, others...)
	dtype := operands[len(others)].DType
	if f := vector.Find(name, dtype); f != nil {
		return x.Call(f, others...)
	}
	wide := wider(dtype)
	if wide == dtype {
		panic(fmt.Sprintf("there is no function %s of %v", name, dtype))
	}
	for i := range operands {
		operands[i] = operands[i].Cast(wide)
	}
	result := operands[0].Apply(name, operands[1:]...)
	if result.DType == wide {
		return result.Cast(dtype)
	}
	return result
}

// Call is [Value.Apply] for a function of just these types.
func (x Value) Call(f *vector.Function, others ...Value) Value {
	shape, stored := x.Shape, x.stored
	for _, y := range others {
		joined, ok := kernelutil.Broadcast(nil, shape, y.Shape)
		if !ok {
			Check(errs.Invalid("shapes %v and %v don't broadcast together", shape, y.Shape))
		}
		shape = joined
		stored, _ = kernelutil.Broadcast(nil, stored, y.stored)
	}
	if Check(shape.Check()); shape.Size() == 0 {
		stored = shape
	}
	return call(f, stored, append([]Value{x}, others...)).Broadcast(shape)
}

func call(f *vector.Function, shape tensor.Shape, operands []Value) Value {
	n := &node{dtype: f.Out}
	result := operands[0].b.add(n, shape)
	if n.size == 0 {
		return result
	}
	if n.size == 1 && !f.CanFail() && !slices.ContainsFunc(operands, func(x Value) bool { return x.node.constant == nil }) {
		n.constant = fold(f, operands)
		return result
	}
	n.function = f
	for _, x := range operands {
		if n.operands = append(n.operands, edge{x.node, spansOf(x.stored, shape)}); x.node.size == n.size {
			n.width = max(n.width, x.node.width)
		}
	}
	return result
}

// fold applies a function to scalars.
func fold(f *vector.Function, operands []Value) *tensor.Tensor {
	result, err := tensor.New(f.Out, nil)
	Check(err)
	var matrices [3]vector.Operand
	for i, x := range operands {
		matrices[i] = elements(x.node.constant)
	}
	Check(f.Call(&vector.Args{Z: elements(result), X: matrices[0], Y: matrices[1], W: matrices[2], Rows: 1, Cols: 1}))
	return result.Freeze()
}

// elements returns a tensor as one row.
func elements(t *tensor.Tensor) vector.Operand {
	return vector.Operand{Data: address(t), Step: t.DType().Size()}
}

func address(t *tensor.Tensor) unsafe.Pointer {
	switch t.DType() {
	case tensor.String:
		return unsafe.Pointer(unsafe.SliceData(tensor.MustData[string](t)))
	case tensor.Resource:
		return unsafe.Pointer(unsafe.SliceData(tensor.MustData[tensor.Handle](t)))
	case tensor.Variant:
		return unsafe.Pointer(unsafe.SliceData(tensor.MustData[tensor.Box](t)))
	}
	return unsafe.Pointer(unsafe.SliceData(t.Bytes()))
}
