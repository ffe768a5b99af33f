package executor

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// compiledLoop is a frame that has been compiled to a loop.
type compiledLoop struct {
	node          *node
	enters, exits []*graph.Node // in the order of the node's inputs and outputs
}

// findLoops compiles the frames that can run as a whole, innermost first.
func findLoops(g *graph.Graph, scopes []graph.Scope) (map[*graph.Frame]*compiledLoop, error) {
	if !slices.ContainsFunc(scopes, func(s graph.Scope) bool { return s.Runs != nil }) {
		return nil, nil
	}
	order, err := g.SortedByLoop(scopes)
	if err != nil { // Some loop's input comes from its own result, which only the dataflow can run.
		return nil, nil
	}
	plans, refused := map[*graph.Frame]*loopPlanner{}, map[*graph.Frame]bool{}
	var frames []*graph.Frame
	for _, n := range order {
		scope := scopes[n.ID()]
		if n.Role() == graph.Enter {
			if plans[scope.Outputs] == nil {
				plans[scope.Outputs], frames = &loopPlanner{library: g.Library, scopes: scopes, frame: scope.Outputs}, append(frames, scope.Outputs)
			}
			plans[scope.Outputs].enters = append(plans[scope.Outputs].enters, n)
		}
		if scope.Runs != nil {
			plans[scope.Runs].nodes = append(plans[scope.Runs].nodes, n)
		}
	}
	loops := map[*graph.Frame]*compiledLoop{}
	for _, frame := range slices.Backward(frames) {
		p := plans[frame]
		if p.inner = loops; !refused[frame] && !slices.ContainsFunc(slices.Concat(p.enters, p.nodes), waits) {
			if loops[frame], err = p.compile(); err != nil {
				return nil, err
			}
		}
		if loops[frame] == nil {
			refused[frame.Parent] = true
		}
	}
	return loops, nil
}

// waits reports whether a node needs the dataflow: to be called back, to be given a worker, or to read a reference.
func waits(n *graph.Node) bool {
	return n.Def == nil || n.Def.Kernel == nil || n.Def.Cost == nil || n.Op == "ControlTrigger" ||
		slices.ContainsFunc(n.Inputs, func(input graph.Output) bool { return input.DType().IsRef() }) ||
		slices.ContainsFunc(n.OutputTypes, tensor.DType.IsRef) || isUnbounded(n)
}

// isUnbounded asks for the cost of a call on scalars. An op that might block says so whatever its inputs.
func isUnbounded(n *graph.Node) bool {
	inputs := make([]*tensor.Tensor, len(n.InputTypes))
	for i, dtype := range n.InputTypes {
		inputs[i], _ = tensor.New(dtype, nil)
	}
	cost, known := CostOf(n.Def.Cost, inputs)
	return !known || cost == op.Unbounded
}

// operand is a register, and whether it is read only in the body.
type operand struct {
	register int
	inBody   bool
}

// ranIndex stands for a node's having run, as if that were one of its outputs.
const ranIndex = -1

type loopPlanner struct {
	loop
	compiledLoop
	library   *graph.Library
	scopes    []graph.Scope
	frame     *graph.Frame
	nodes     []*graph.Node // in order
	inner     map[*graph.Frame]*compiledLoop
	operands  map[graph.Output]operand
	exitValue map[graph.Output]int
	heads     map[*graph.Node]int // the register that each NextIteration node fills
	entered   map[*compiledLoop]int
	loopCond  *graph.Node
	irregular bool // it is not the shape of loop that this can run
	err       error
}

// compile returns nil for an irregular loop.
func (p *loopPlanner) compile() (*compiledLoop, error) {
	p.operands, p.exitValue, p.heads = map[graph.Output]operand{}, map[graph.Output]int{}, map[*graph.Node]int{}
	p.entered = map[*compiledLoop]int{}
	p.enters = slices.Concat(
		slices.DeleteFunc(slices.Clone(p.enters), func(n *graph.Node) bool { return !n.IsInvariant() }),
		slices.DeleteFunc(p.enters, (*graph.Node).IsInvariant))
	for i, n := range p.enters {
		if p.registers++; n.IsInvariant() {
			p.alias(n, operand{register: i})
			p.invariants++
		}
	}
	for _, n := range p.nodes {
		p.add(n)
	}
	if p.err != nil || p.irregular || p.loopCond == nil || len(p.next) != len(p.enters)-p.invariants {
		return nil, p.err
	}
	p.findLastUses()
	l := p.loop
	p.node = &node{kind: loopKernel, kernel: l.run, cost: costly, outputs: make([]output, len(l.exits)), name: p.frame.Name, op: "While"}
	return new(p.compiledLoop), nil
}

func costly([]*tensor.Tensor) int { return op.ChunkCost }

func (p *loopPlanner) alias(n *graph.Node, to operand) {
	p.operands[n.Out(0)], p.operands[n.Out(ranIndex)] = to, to
}

// read returns the registers of some outputs, and notes whether any is the body's.
func (p *loopPlanner) read(outputs []graph.Output, inBody *bool) (registers []int) {
	for _, o := range outputs {
		found, ok := p.operands[o]
		p.irregular = p.irregular || !ok
		registers, *inBody = append(registers, found.register), *inBody || found.inBody
	}
	return registers
}

func controlsOf(n *graph.Node) (outputs []graph.Output) {
	for _, control := range n.Controls {
		outputs = append(outputs, control.Out(ranIndex))
	}
	return outputs
}

func (p *loopPlanner) add(n *graph.Node) {
	plain := len(n.Controls) == 0
	switch role := n.Role(); {
	case role == graph.Merge && slices.ContainsFunc(n.Inputs, func(o graph.Output) bool { return o.Node.Role() == graph.NextIteration }):
		p.addHead(n)
	case role == graph.Switch && n.Inputs[1].Node == p.loopCond && plain:
		var inBody bool
		register := p.read(n.Inputs[:1], &inBody)[0]
		p.operands[n.Out(1)], p.exitValue[n.Out(0)] = operand{register, true}, register
		p.irregular = p.irregular || inBody
	case role == graph.Exit:
		register, ok := p.exitValue[n.Inputs[0]]
		p.loop.exits, p.compiledLoop.exits = append(p.loop.exits, register), append(p.compiledLoop.exits, n)
		p.irregular = p.irregular || !ok || !plain
	case role == graph.NextIteration:
		var inBody bool
		to, ok := p.heads[n]
		p.next = append(p.next, move{p.read(n.Inputs, &inBody)[0], to, p.read(controlsOf(n), &inBody)})
		p.irregular = p.irregular || !ok || !inBody
	case plain && (n.Op == "Identity" || n.Op == "LoopCond" || role == graph.Enter):
		var inBody bool
		register := p.read(n.Inputs, &inBody)[0]
		p.alias(n, operand{register, inBody})
	default:
		p.addKernel(n)
	}
	if inner := p.inner[p.scopes[n.ID()].Outputs]; n.Role() == graph.Enter {
		if p.entered[inner]++; p.entered[inner] == len(inner.enters) {
			p.addInner(inner)
		}
	}
	if n.Op == "LoopCond" {
		condition := p.operands[n.Out(0)]
		p.irregular = p.irregular || p.loopCond != nil || condition.inBody
		p.loopCond, p.condition = n, condition.register
	}
}

// addHead makes a Merge of an Enter and a NextIteration stand for that Enter's register.
func (p *loopPlanner) addHead(n *graph.Node) {
	if len(n.Inputs) != 2 || len(n.Controls) > 0 {
		p.irregular = true
		return
	}
	first, back := n.Inputs[0].Node, n.Inputs[1].Node
	if first.Role() == graph.NextIteration {
		first, back = back, first
	}
	register := slices.Index(p.enters, first)
	_, shared := p.heads[back]
	p.irregular = p.irregular || register < p.invariants || shared
	p.heads[back] = register
	p.alias(n, operand{register: max(register, 0)})
}

func (p *loopPlanner) addKernel(source *graph.Node) {
	n, err := newNode(source)
	if err != nil {
		p.err = errs.AtNode(err, source.Name, source.Op)
		return
	}
	in, inBody := instruction{node: n}, false
	if p.impure = p.impure || n.kind == branch || n.kind == merge || !isPure(source, p.library); !p.impure && source.Def.Replay != nil {
		in.replayer = source.Def.Replay(&source.Node)
	}
	in.inputs, in.controls = p.read(source.Inputs, &inBody), p.read(controlsOf(source), &inBody)
	for _, input := range source.Inputs { // The last test would have to run such a Merge, and all that follows it.
		p.irregular = p.irregular || n.kind == merge && p.operands[input].inBody != inBody
	}
	for i := range n.outputs {
		in.results = append(in.results, p.newRegister(source.Out(i), inBody))
	}
	in.ran = p.newRegister(source.Out(ranIndex), inBody)
	p.emit(in, inBody)
}

// addInner adds a nested loop, once all its Enter nodes are there.
func (p *loopPlanner) addInner(inner *compiledLoop) {
	in, inBody := instruction{node: inner.node, ran: -1}, false
	p.impure = true
	for _, enter := range inner.enters {
		in.inputs = append(in.inputs, p.read([]graph.Output{enter.Out(0)}, &inBody)...)
	}
	for _, enter := range inner.enters { // The last test would have to run a loop with such a variable.
		p.irregular = p.irregular || !enter.IsInvariant() && p.operands[enter.Out(0)].inBody != inBody
	}
	for _, exit := range inner.exits {
		in.results = append(in.results, p.newRegister(exit.Out(0), inBody))
		p.alias(exit, p.operands[exit.Out(0)])
	}
	p.emit(in, inBody)
}

func (p *loopPlanner) newRegister(o graph.Output, inBody bool) int {
	p.operands[o] = operand{p.registers, inBody}
	p.registers++
	return p.registers - 1
}

func (p *loopPlanner) emit(in instruction, inBody bool) {
	p.widest = max(p.widest, len(in.inputs), len(in.results))
	if inBody {
		p.body = append(p.body, in)
	} else {
		p.test = append(p.test, in)
	}
}

// findLastUses goes backwards through an iteration, noting where each register is last needed.
func (p *loopPlanner) findLastUses() {
	needed := make([]bool, p.registers)
	need := func(registers []int, firstFound *[]int) {
		for _, register := range registers {
			if !needed[register] && register >= p.invariants {
				*firstFound = append(*firstFound, register)
			}
			needed[register] = true
		}
	}
	backwards := func(instructions []instruction) {
		for i := range slices.Backward(instructions) {
			in := &instructions[i]
			for j, register := range in.results {
				if !needed[register] {
					in.results[j] = -1
				}
			}
			if in.ran >= 0 && !needed[in.ran] {
				in.ran = -1
			}
			for j, register := range in.inputs {
				if register >= p.invariants && (needed[register] || slices.Contains(in.inputs[:j], register)) {
					in.shared = append(in.shared, j)
				}
			}
			need(slices.Concat(in.inputs, in.controls), &in.spent)
		}
	}
	for _, m := range p.next {
		need(append(m.controls, m.from), &p.leftOver)
	}
	backwards(p.body)
	need(append([]int{p.condition}, p.loop.exits...), &p.leftOver)
	backwards(p.test)
	for _, m := range p.next {
		need([]int{m.to}, &p.leftOver)
	}
}
