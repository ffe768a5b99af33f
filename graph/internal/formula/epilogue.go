package formula

import (
	"cmp"
	"slices"
	"sync"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// product is what a plan must know of an epilogue's first input.
type product struct {
	shape  tensor.Shape
	cols   int
	byRows bool // It is handed over in whole rows, and has no registers to offer.
}

// productSize is that of a float32.
const productSize = 4

// layout returns what a product needs of the last pass, or nil if there is no product.
func (p *product) layout() *layout {
	if p == nil {
		return nil
	}
	return &layout{size: p.shape.Size(), cuts: sortCuts([]int{p.cols, p.shape.Size()}), leading: []int{p.cols}}
}

// epiloguePlan is what a plan does to a product's sums before they are stored. The rest is its last pass.
type epiloguePlan struct {
	steps    []gemm.Step
	operands []*node // by step, until the plan is compiled
	buffers  []int
}

// planEpilogue changes the last pass to work in the product's own memory, if it can.
func planEpilogue(p *plan, product *node, result Value, byRows bool) *epiloguePlan {
	last, out := p.passes[len(p.passes)-1], result.node
	canRun := func(n *node) bool { return n.width == 0 && n.reduction == nil || byRows && !n.isChunked() }
	switch {
	case out.pass != last || out.size != product.size || result.DType != tensor.Float32 || out.function == nil:
		return nil
	case slices.ContainsFunc(last.nodes, func(n *node) bool { return !canRun(n) || n.function != nil && n.function.CanFail() }):
		return nil
	case slices.ContainsFunc(product.users, func(n *node) bool { return n.pass != last || n == out && !n.function.MayOverwrite() }):
		return nil
	}
	e, sums := new(epiloguePlan), product
	for !byRows && len(sums.users) == 1 && e.addStep(sums.users[0], sums, last) {
		sums = sums.users[0]
		sums.buffer, last.nodes = 0, slices.DeleteFunc(last.nodes, func(n *node) bool { return n == sums })
	}
	for _, operand := range e.operands {
		if e.buffers = append(e.buffers, none); operand != nil {
			e.buffers[len(e.buffers)-1] = p.bufferOf(operand)
		}
	}
	out.buffer, e.operands = 0, nil
	return e
}

// addStep reports whether a product can compute a node in its registers.
func (e *epiloguePlan) addStep(n, sums *node, last *pass) bool {
	add := func(s gemm.Step, operand *node) {
		e.steps, e.operands = append(e.steps, s), append(e.operands, operand)
	}
	if n.function == nil || n.dtype != tensor.Float32 || n.function.In[0] != tensor.Float32 || slices.ContainsFunc(n.users, isDeclining) {
		return false
	}
	switch name := n.function.Name; name {
	case "Relu", "Relu6":
		if add(gemm.Step{Action: gemm.Rectify}, nil); name == "Relu6" {
			add(gemm.Step{Action: gemm.Cap, Limit: 6}, nil)
		}
		return true
	case "Add", "Mul":
		other := n.operands[0]
		if other.node == sums {
			other = n.operands[1]
		}
		s := gemm.Step{Action: gemm.Add, Whole: other.size == n.size}
		if name == "Mul" {
			s.Action = gemm.Scale
		}
		if other.pass != last && (s.Whole || slices.Equal(other.spans, []span{{1, last.cuts[0]}})) {
			add(s, other.node)
			return true
		}
	}
	return false
}

func isDeclining(n *node) bool { return n.function != nil && !n.function.MayOverwrite() }

// Epilogue is a formula of one output whose first input is a float32 product.
type Epilogue struct {
	within *Formula
	after  *Formula
	calls  sync.Pool
}

// NewEpilogue returns the epilogue of a body.
func NewEpilogue(body Body) *Epilogue {
	e := &Epilogue{within: New(body), after: New(body)}
	e.calls.New = func() any {
		call := &Call{owner: e}
		call.planner, call.rest = call.planFor, call.finishBlock
		return call
	}
	return e
}

// Call is one use of an epilogue.
type Call struct {
	owner   *Epilogue
	planner gemm.Planner // the methods, bound once
	rest    func(gemm.Block)

	inputs   []*tensor.Tensor
	plan     *plan // nil unless the product is running it
	buffers  []unsafe.Pointer
	epilogue gemm.Epilogue
	err      error
}

// Run sets the output from a product and the body's other inputs. It runs the body afterwards if the shapes allow no better.
func (e *Epilogue) Run(c *op.Context, kernel gemm.Kernel, others []*tensor.Tensor) error {
	call := e.begin(others)
	defer call.End()
	if err := kernel(c, call.planner); err != nil || call.err != nil {
		return cmp.Or(call.err, err)
	}
	switch {
	case call.plan == nil:
		return c.Then(e.after.Run, 1, others...)
	case call.plan.outputs[0].shape.Equal(call.inputs[0].Shape()):
		return nil
	}
	defer call.inputs[0].Release() // The view takes its place.
	return kernelutil.OutputReshaped(c, 0, call.inputs[0], call.plan.outputs[0].shape)
}

// ByRows begins a call for a product that is never stored whole, and that is not empty. The body may reduce its rows.
// It returns nil if the shapes don't allow that, or the body refuses them. An epilogue is used either so or with [Epilogue.Run].
func (e *Epilogue) ByRows(c *op.Context, shape tensor.Shape, cols int, others []*tensor.Tensor) *Call {
	call := e.begin(others)
	call.inputs[0] = unstored
	if call.prepare(c, product{shape, cols, true}); call.plan == nil || call.err != nil {
		call.End()
		return nil
	}
	return call
}

var unstored = tensor.Scalar[float32](0)

// Shape returns that of the result.
func (call *Call) Shape() tensor.Shape { return call.plan.outputs[0].shape }

func (e *Epilogue) begin(others []*tensor.Tensor) *Call {
	call := e.calls.Get().(*Call)
	call.inputs = append(append(call.inputs, nil), others...)
	return call
}

// End lets another use the call.
func (call *Call) End() {
	clear(call.inputs)
	clear(call.buffers)
	clear(call.epilogue.Steps)
	call.inputs, call.buffers, call.epilogue.Steps, call.plan, call.err = call.inputs[:0], call.buffers[:0], call.epilogue.Steps[:0], nil, nil
	call.owner.calls.Put(call)
}

// prepare does all that doesn't depend on the product. It leaves any mistake in the shapes for the body to report by itself.
func (call *Call) prepare(c *op.Context, first product) {
	if first.cols == 1 {
		return
	}
	if p, err := call.owner.within.planFor(call.inputs, &first); err == nil && p.epilogue != nil {
		call.plan, call.inputs = p, p.allocate(c, call.inputs)
		call.buffers = appendAddresses(call.buffers, call.inputs)
		call.err = runPasses(c, p.passes[:len(p.passes)-1], call.buffers)
	}
}

func (call *Call) planFor(c *op.Context, output *tensor.Tensor, cols int) *gemm.Epilogue {
	call.inputs[0] = output
	if call.prepare(c, product{shape: output.Shape(), cols: cols}); call.plan == nil || call.err != nil {
		return nil
	}
	e, p := &call.epilogue, call.plan
	for i, s := range p.epilogue.steps {
		if buffer := p.epilogue.buffers[i]; buffer != none {
			s.Data = unsafe.Slice((*float32)(call.buffers[buffer]), call.inputs[buffer].Size())
		}
		e.Steps = append(e.Steps, s)
	}
	if e.Rest = nil; len(p.passes[len(p.passes)-1].steps) > 0 {
		e.Rest = call.rest
	}
	return e
}

func (call *Call) finishBlock(b gemm.Block) {
	cols := call.plan.passes[len(call.plan.passes)-1].cols
	call.Finish(tensor.MustData[float32](call.inputs[0])[b.Row*cols+b.Col:], b)
}

// Finish replaces a block of the product, which starts some data, with that block of the result. Threads may call it at once.
func (call *Call) Finish(data []float32, b gemm.Block) {
	last := call.plan.passes[len(call.plan.passes)-1]
	_ = data[(b.Rows-1)*last.cols+b.Cols-1]
	s := scratches.Get().(*scratch)
	var room [usualBuffers + 1]unsafe.Pointer
	buffers := append(append(room[:0], call.buffers...), s.start(last.scratch))
	_ = last.cover(buffers, area{row: b.Row, rows: b.Rows, col: b.Col, cols: b.Cols}, unsafe.Pointer(&data[0])) // No step can fail.
	scratches.Put(s)
}
