package arith

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const formulaName = "_FusedElementwise"

// formulaOp does the work of several element-wise nodes, and gives their bits and their errors.
// Values are numbered: first the inputs, and then the result of each of ops, of which the last
// is the output. Each op takes the next one or two numbers from operands.
func formulaOp() op.Op {
	return op.Op{
		Signature: formulaName + "(inputs: N * float32) -> (output: float32) {N: int >= 1, ops: list(string) >= 1, nodes: list(string), operands: list(int)}",
		Shape: func(in *op.Inference) error {
			_ = inferBroadcast(in) // The kernel can tell which node's shapes clash.
			return nil
		},
		Cost: broadcastCost(2),
		NodeCost: func(n *op.Node) kernelutil.CostFunc {
			return broadcastCost(max(len(n.Strs("ops"))/stepsPerNanosecond, 2))
		},
		Kernel: func(n *op.Node) (op.Kernel, error) {
			f, err := newFormula(n)
			if err != nil {
				return nil, err
			}
			return f.run, nil
		},
		Replay: func(n *op.Node) op.Replayer {
			if f, err := newFormula(n); err == nil {
				return f.replay
			}
			return nil
		},
	}
}

// stepsPerNanosecond is about how many ops one element goes through in that time.
const stepsPerNanosecond = 4

type formula struct {
	steps     []step
	uses      []int // by value
	registers int   // blocks of scratch memory
}

type step struct {
	op.Loop
	// The slots of its result and operands. The inputs have the first, and the registers the
	// next. The output has the last.
	z, x, y int

	operands []int // values
	node, op string
	kernel   op.Kernel
}

func newFormula(n *op.Node) (*formula, error) {
	ops, nodes, operands, inputs := n.Strs("ops"), n.Strs("nodes"), n.Ints("operands"), len(n.InputTypes)
	if len(nodes) != len(ops) {
		return nil, errs.Invalid("there are %d ops, but %d names of nodes", len(ops), len(nodes))
	}
	if n.Ops == nil {
		return nil, errs.Invalid("%s runs only in a graph", formulaName)
	}
	f := &formula{uses: make([]int, inputs+len(ops))}
	for i, name := range ops {
		def := n.Ops.Find(name)
		if def == nil || def.Elementwise == nil {
			return nil, errs.Invalid("%q can't be fused, since it is not an element-wise op", name)
		}
		function := def.Elementwise
		arity := either(function.Unary != nil, 1, 2)
		if len(operands) < arity || slices.Min(operands[:arity]) < 0 || slices.Max(operands[:arity]) >= inputs+i {
			return nil, errs.Invalid("op %d, %s, needs %d operands in [0, %d)", i, name, arity, inputs+i)
		}
		f.steps = append(f.steps, step{Loop: *function, operands: operands[:arity], node: nodes[i], op: name, kernel: vectorKernel(function)})
		for _, value := range operands[:arity] {
			f.uses[value]++
		}
		operands = operands[arity:]
	}
	if len(operands) > 0 || slices.Index(f.uses, 0) < len(f.uses)-1 {
		return nil, errs.Invalid("every operand, input and result must lead to the output")
	}
	f.assignSlots(inputs)
	return f, nil
}

// assignSlots uses a register again once its value is spent. No result shares a register
// with its own operand, which may be broadcast over it.
func (f *formula) assignSlots(inputs int) {
	var free []int
	slots, left := make([]int, len(f.uses)), slices.Clone(f.uses)
	for i := range inputs {
		slots[i] = i
	}
	for i := range f.steps {
		s := &f.steps[i]
		s.x, s.y = slots[s.operands[0]], slots[s.operands[len(s.operands)-1]]
		switch {
		case i == len(f.steps)-1:
			s.z = inputs + f.registers
		case len(free) > 0:
			s.z, free = free[len(free)-1], free[:len(free)-1]
		default:
			s.z = inputs + f.registers
			f.registers++
		}
		slots[inputs+i] = s.z
		for _, value := range s.operands {
			if left[value]--; left[value] == 0 && value >= inputs {
				free = append(free, slots[value])
			}
		}
	}
}

// stepByStep runs the ops' own kernels, for shapes that fit no [grid].
func (f *formula) stepByStep(c *op.Context) error {
	values := slices.Grow(slices.Clone(c.Inputs), len(f.steps))
	for i, input := range c.Inputs { // Each value has a reference for each use, so none is overwritten early.
		input.Retain(f.uses[i])
	}
	inner := op.Context{Env: c.Env}
	var operands [2]*tensor.Tensor
	for _, s := range f.steps {
		for i, value := range s.operands {
			operands[i] = values[value]
		}
		result := len(values)
		values = append(values, nil)
		if err := inner.Call(s.kernel, operands[:len(s.operands)], values[result:]); err != nil {
			return errs.AtNode(err, s.node, s.op)
		}
		values[result].Retain(max(f.uses[result]-1, 0))
		for _, value := range s.operands {
			values[value].Release()
		}
	}
	output := values[len(values)-1]
	c.SetOutput(0, output)
	output.Release()
	return nil
}
