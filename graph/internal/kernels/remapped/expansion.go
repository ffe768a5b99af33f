package remapped

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// value numbers a node's inputs, and then the outputs of its expansion's steps.
type value int

// expansion is the ops that one node stands for.
type expansion struct {
	*op.Node
	registry *op.Registry
	types    []tensor.DType // by value
	steps    []step
	results  []value
	err      error // the first mistake, after which nothing more is added
}

type step struct {
	op.Node
	inputs []value
	kernel op.Kernel
}

// expandFunc adds a node's steps to its expansion, and returns its outputs.
type expandFunc func(e *expansion) []value

func (expand expandFunc) op(registry *op.Registry, signature string, cost kernelutil.CostFunc) op.Op {
	write := func(n *op.Node) *expansion {
		e := &expansion{Node: n, registry: registry, types: slices.Clone(n.InputTypes)}
		e.results = expand(e)
		return e
	}
	return op.Op{
		Signature: signature, Cost: cost,
		NodeCost: func(n *op.Node) kernelutil.CostFunc { return write(n).cost() },
		Shape:    func(in *op.Inference) error { return write(in.Node).infer(in) },
		Kernel:   func(n *op.Node) (op.Kernel, error) { return write(n).kernel() },
	}
}

func (e *expansion) fail(err error) { e.err = cmp.Or(e.err, err) }

// add adds an op, and returns its first output. The others follow that.
func (e *expansion) add(name string, attrs op.Attrs, inputs ...value) value {
	def := e.registry.Find(name)
	if def == nil {
		e.fail(errs.New(codes.Unimplemented, "op %q is not registered", name))
	}
	if e.err != nil {
		return 0
	}
	types := make([]tensor.DType, len(inputs))
	for i, input := range inputs {
		types[i] = e.types[input]
	}
	s, first := step{inputs: inputs}, value(len(e.types))
	if attrs, e.err = def.InferAttrs(attrs, types); e.err == nil {
		s.Node, e.err = def.Bind(e.Name, attrs)
	}
	e.steps, e.types = append(e.steps, s), append(e.types, s.OutputTypes...)
	return first
}

// like adds an op that has the node's own attributes, but for some changes.
func (e *expansion) like(name string, changes op.Attrs, inputs ...value) value {
	attrs := maps.Clone(e.Attrs)
	maps.Copy(attrs, changes)
	return e.add(name, attrs, inputs...)
}

func (e *expansion) constant(t *tensor.Tensor) value {
	return e.add("Const", op.With("dtype", t.DType(), "value", t))
}

// number returns a scalar of the node's type.
func (e *expansion) number(x float64) value {
	return e.add("Cast", op.With("DstT", e.Type("T")), e.constant(tensor.Scalar(x)))
}

func (e *expansion) apply(name string, inputs ...value) value { return e.add(name, nil, inputs...) }

// span returns so many values in a row.
func span(first value, count int) []value {
	values := make([]value, count)
	for i := range values {
		values[i] = first + value(i)
	}
	return values
}

func pick[T any](all []T, values []value) []T {
	picked := make([]T, len(values))
	for i, v := range values {
		picked[i] = all[v]
	}
	return picked
}

func (e *expansion) infer(in *op.Inference) error {
	if e.err != nil {
		return e.err
	}
	facts := slices.Clone(in.Inputs)
	for _, s := range e.steps {
		inference := op.Inference{Node: &s.Node, Inputs: pick(facts, s.inputs), Outputs: make([]op.Fact, len(s.OutputTypes))}
		if err := s.Def.Shape(&inference); err != nil {
			return err
		}
		facts = append(facts, inference.Outputs...)
	}
	copy(in.Outputs, pick(facts, e.results))
	return nil
}

// cost is that of the expansion's product or pool, or nil if it has neither. The node's
// first input stands for what earlier steps make, which is at most that input with padding.
func (e *expansion) cost() kernelutil.CostFunc {
	i := slices.IndexFunc(e.steps, func(s step) bool { return s.Def != nil && s.Def.NodeCost != nil })
	if e.err != nil || i < 0 {
		return nil
	}
	cost, values := e.steps[i].CostFunc(), slices.Clone(e.steps[i].inputs)
	for j, v := range values {
		if int(v) >= len(e.InputTypes) {
			values[j] = 0
		}
	}
	if slices.Equal(values, span(0, len(e.InputTypes))) {
		return cost
	}
	return func(inputs []*tensor.Tensor) int { return cost(pick(inputs, values)) }
}

func (e *expansion) kernel() (_ op.Kernel, err error) {
	if e.err != nil {
		return nil, e.err
	}
	for i := range e.steps {
		if e.steps[i].kernel, err = e.steps[i].Def.Kernel(&e.steps[i].Node); err != nil {
			return nil, err
		}
	}
	if len(e.steps) == 1 && slices.Equal(e.steps[0].inputs, span(0, len(e.InputTypes))) {
		return e.steps[0].kernel, nil
	}
	return e.run, nil
}

func (e *expansion) run(c *op.Context) error {
	values, made, inner := make([]*tensor.Tensor, len(e.types)), len(c.Inputs), &op.Context{Env: c.Env}
	for i, input := range c.Inputs {
		input.Retain(1)
		values[i] = input
	}
	defer func() {
		for _, held := range values[:made] {
			held.Release()
		}
	}()
	for i := range e.steps {
		s := &e.steps[i]
		inputs := pick(values, s.inputs)
		for _, input := range inputs {
			input.Retain(1) // A later step may need it, so this one must not overwrite it.
		}
		err := inner.Call(s.kernel, inputs, values[made:made+len(s.OutputTypes)])
		for _, input := range inputs {
			input.Release()
		}
		if err != nil {
			return err
		}
		made += len(s.OutputTypes)
	}
	for i, result := range e.results {
		c.SetOutput(i, values[result])
	}
	return nil
}
