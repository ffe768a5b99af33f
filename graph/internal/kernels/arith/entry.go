package arith

import (
	"cmp"
	"strings"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// value is short for the type that bodies are written with.
type value = formula.Value

// entry describes an op that is a formula of one output.
type entry struct {
	signature string
	types     typeSet // of its attribute T
	failsFor  typeSet // Some of their values give an error, which must name the node.

	// function is the op's from package vector, where there is one for the type. Otherwise compute is used, if it is set.
	function string
	compute  func(n *op.Node, x []value) value

	accepts   func(x, y tensor.Shape) bool // its first two inputs, if they may not just be broadcast
	shape     op.ShapeFunc                 // by default the inputs', broadcast together
	cost      kernelutil.CostFunc          // by default, so many operations for each element of that
	weight    int                          // the nanoseconds that compute takes for an element, if more than 1
	readsInts bool

	refuses  func(*op.Node) error              // other attributes; may be nil
	shortcut func(c *op.Context) (bool, error) // reports whether it has done the kernel's work; may be nil
}

// named returns the entry of an op that is the function of its own name.
func named(signature string, types typeSet) *entry {
	e := &entry{signature: signature, types: types}
	e.function = e.name()
	return e
}

// allNamed is [named] for ops that have the same arguments.
func allNamed(args string, types typeSet, names ...string) (all []*entry) {
	for _, name := range names {
		all = append(all, named(name+args, types))
	}
	return all
}

func (e *entry) name() string { return e.signature[:strings.IndexByte(e.signature, '(')] }

func (e *entry) op() op.Op {
	o := op.Op{Signature: e.signature, Shape: e.shape, Cost: e.cost, Kernel: e.kernel, Replay: e.replayer}
	if o.Shape == nil {
		o.Shape = inferBroadcast
	}
	if o.Cost == nil {
		o.Cost, o.NodeCost = BroadcastCost(1), e.nodeCost
	}
	return o
}

func (e *entry) check(n *op.Node) error {
	if dtype := n.Type("T"); e.types != 0 && !e.types.has(dtype) {
		return kernelutil.Unsupported("T", dtype)
	}
	if e.refuses != nil {
		return e.refuses(n)
	}
	return nil
}

// functionFor returns the one function that computes a node, or nil.
func (e *entry) functionFor(n *op.Node) *vector.Function {
	return vector.Find(e.function, n.InputTypes[len(n.InputTypes)-1])
}

func (e *entry) nodeCost(n *op.Node) kernelutil.CostFunc {
	if n.Type("T") == tensor.String && e.function != "" {
		return stringCost(e.elementCost(n))
	}
	return BroadcastCost(e.elementCost(n))
}

func (e *entry) elementCost(n *op.Node) int {
	if f := cmp.Or(e.functionFor(n), vector.Find(e.function, tensor.Float32)); f != nil {
		return formula.CostOf(f)
	}
	return max(e.weight, 1)
}

func (e *entry) body(n *op.Node) formula.Body {
	f := e.functionFor(n)
	return func(x []value) []value {
		if e.accepts != nil {
			if !e.accepts(x[0].Shape, x[1].Shape) {
				formula.Check(mismatch(x[0].Shape, x[1].Shape))
			}
			x = []value{x[0], x[1].Reshape(x[0].Shape...)}
		}
		if f == nil && e.compute != nil {
			return []value{e.compute(n, x)}
		}
		return []value{x[0].Apply(e.function, x[1:]...)}
	}
}

func mismatch(x, y tensor.Shape) error {
	return errs.Invalid("the inputs must have one shape, but have %v and %v", x, y)
}

func (e *entry) kernel(n *op.Node) (op.Kernel, error) {
	if err := e.check(n); err != nil {
		return nil, err
	}
	k := &kernel{entry: e, node: *n, function: e.functionFor(n)}
	run := k.run
	if k.function != nil && k.function.In[0] == tensor.String {
		run = onStrings(k.function)
	}
	if isLenient(n) {
		return leniently(run, e.function == "NotEqual"), nil
	}
	return run, nil
}

func (e *entry) replayer(n *op.Node) op.Replayer {
	if e.check(n) != nil || !n.InputTypes[0].IsPlain() || isLenient(n) {
		return nil
	}
	return formula.New(e.body(new(*n))).Replay
}

// kernel makes a node's formula only if it needs one, since most never do.
type kernel struct {
	*entry
	node     op.Node // a copy, since it may be part of a graph, which must not stay alive
	function *vector.Function
	formula  atomic.Pointer[formula.Formula]
}

func (k *kernel) run(c *op.Context) error {
	if k.function != nil {
		if shape, ok := formula.FlatShape(c.Inputs); ok && (k.accepts == nil || c.Inputs[0].Rank() == c.Inputs[1].Rank()) {
			return formula.RunFlat(c, k.function, shape)
		}
	}
	if k.shortcut != nil {
		if isDone, err := k.shortcut(c); isDone {
			return err
		}
	}
	if k.formula.Load() == nil {
		k.formula.Store(formula.New(k.body(&k.node)))
	}
	return k.formula.Load().Run(c)
}
