// Package formula runs element-wise functions, casts and reductions together, a block at a time, so that
// what lies between them stays in the L1 cache. It serves single ops, fused nodes and products' epilogues.
//
// A [Body] is called once for each set of input shapes, and describes the arithmetic with [Value]s. From that comes a plan:
//
//	value.go, cast.go, reduce.go   the values become a graph of nodes
//	schedule.go                    the nodes are shared among as few passes over memory as can be
//	compile.go                     each pass gets registers, and a step for each node
//	run.go                         threads take tiles of a pass, and put each block of a tile through its steps
//
// Every node rounds as it would alone. So neither fusion nor the number of threads changes a bit of a result.
package formula

import (
	"slices"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Body describes an op's outputs. It refuses inputs with [Check].
type Body func(inputs []Value) []Value

// Lowered is a node's body, for fusing it with others.
type Lowered struct {
	Body      Body
	Cost      int  // in nanoseconds for an element; 0 if it is low
	ReadsInts bool // of its second input, which must therefore be an input of the fused node
	Reduces   bool
	IsView    bool // it only gives elements another shape
}

// refusal is the panic that ends a body.
type refusal struct{ error }

// Check ends the body that calls it, unless err is nil.
func Check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

// Blaming calls part of a body, and passes its error through describe.
func Blaming(describe func(error) error, part func()) {
	if err := attempt(part); err != nil {
		Check(describe(err))
	}
}

func attempt(f func()) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case refusal:
			err = value.error
		default:
			panic(value)
		}
	}()
	f()
	return nil
}

// Formula is a body and its latest plans. Its inputs must always have the same types. It is safe for concurrent use.
type Formula struct {
	body  Body
	plans [4]atomic.Pointer[plan]
	made  atomic.Uint32
}

// New returns the formula of a body.
func New(body Body) *Formula { return &Formula{body: body} }

// planFor takes nil for the product, unless the formula is an epilogue.
func (f *Formula) planFor(inputs []*tensor.Tensor, first *product) (*plan, error) {
	for i := range f.plans {
		if p := f.plans[i].Load(); p != nil && p.serves(inputs, first) {
			return p, nil
		}
	}
	b := &builder{inputs: slices.Clone(inputs)}
	for _, input := range inputs {
		b.shapes = append(b.shapes, slices.Clone(input.Shape()))
	}
	if first != nil {
		b.shapes[0] = slices.Clone(first.shape)
	}
	var outputs []Value
	if err := attempt(func() { outputs = b.finish(f.body(b.start())) }); err != nil {
		return nil, err
	}
	p := b.compile(outputs, first)
	f.plans[(f.made.Add(1)-1)%uint32(len(f.plans))].Store(p)
	return p, nil
}

// serves reports whether the inputs are like those that the plan was made for.
func (p *plan) serves(inputs []*tensor.Tensor, first *product) bool {
	if first != nil && first.cols != p.productCols {
		return false
	}
	sizes := p.sizes
	for i, input := range inputs {
		shape := input.Shape()
		if i == 0 && first != nil {
			shape = first.shape
		}
		if sizes[0] != len(shape) || !shape.Equal(sizes[1:][:len(shape)]) {
			return false
		}
		sizes = sizes[1+len(shape):]
	}
	for _, read := range p.read {
		if string(inputs[read.input].Bytes()) != read.bytes {
			return false
		}
	}
	return true
}

// Cost is an [op.Op.Cost]. Inputs that will be refused cost nothing.
func (f *Formula) Cost(inputs []*tensor.Tensor) int {
	p, err := f.planFor(inputs, nil)
	if err != nil {
		return 0
	}
	return kernelutil.BoundedCost(p.cost)
}

// Run is the formula's kernel.
func (f *Formula) Run(c *op.Context) error { return f.RunOn(c, c.Inputs) }

// RunOn is [Formula.Run] for a kernel that makes some inputs for itself.
func (f *Formula) RunOn(c *op.Context, inputs []*tensor.Tensor) error {
	p, err := f.planFor(inputs, nil)
	if err != nil {
		return err
	}
	return p.run(c, inputs)
}
