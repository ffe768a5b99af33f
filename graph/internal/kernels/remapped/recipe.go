package remapped

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// value numbers a node's inputs, and then the outputs of its recipe's steps.
type value int

// recipe is the ops that one node stands for.
type recipe struct {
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

// cook adds a node's steps to its recipe, and returns its outputs.
type cook func(r *recipe) []value

func (c cook) op(registry *op.Registry, signature string, cost func([]*tensor.Tensor) int) op.Op {
	write := func(n *op.Node) *recipe {
		r := &recipe{Node: n, registry: registry, types: slices.Clone(n.InputTypes)}
		r.results = c(r)
		return r
	}
	return op.Op{
		Signature: signature, Cost: cost,
		Shape:  func(in *op.Inference) error { return write(in.Node).infer(in) },
		Kernel: func(n *op.Node) (op.Kernel, error) { return write(n).kernel() },
	}
}

func (r *recipe) fail(err error) { r.err = cmp.Or(r.err, err) }

// add adds an op, and returns its first output. The others follow that.
func (r *recipe) add(name string, attrs op.Attrs, inputs ...value) value {
	def := r.registry.Find(name)
	if def == nil {
		r.fail(errs.New(codes.Unimplemented, "it needs the op %q, which is not registered", name))
	}
	if r.err != nil {
		return 0
	}
	types := make([]tensor.DType, len(inputs))
	for i, input := range inputs {
		types[i] = r.types[input]
	}
	s, first := step{inputs: inputs}, value(len(r.types))
	if attrs, r.err = def.InferAttrs(attrs, types); r.err == nil {
		s.Node, r.err = def.Bind(r.Name, attrs)
	}
	r.steps, r.types = append(r.steps, s), append(r.types, s.OutputTypes...)
	return first
}

// like adds an op that has the node's own attributes, but for some changes.
func (r *recipe) like(name string, changes op.Attrs, inputs ...value) value {
	attrs := maps.Clone(r.Attrs)
	maps.Copy(attrs, changes)
	return r.add(name, attrs, inputs...)
}

func (r *recipe) constant(t *tensor.Tensor) value {
	return r.add("Const", op.With("dtype", t.DType(), "value", t))
}

// number returns a scalar of the node's type.
func (r *recipe) number(x float64) value {
	return r.add("Cast", op.With("DstT", r.Type("T")), r.constant(tensor.Scalar(x)))
}

func (r *recipe) apply(name string, inputs ...value) value { return r.add(name, nil, inputs...) }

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

func (r *recipe) infer(in *op.Inference) error {
	if r.err != nil {
		return r.err
	}
	facts := slices.Clone(in.Inputs)
	for _, s := range r.steps {
		inference := op.Inference{Node: &s.Node, Inputs: pick(facts, s.inputs), Outputs: make([]op.Fact, len(s.OutputTypes))}
		if err := s.Def.Shape(&inference); err != nil {
			return err
		}
		facts = append(facts, inference.Outputs...)
	}
	copy(in.Outputs, pick(facts, r.results))
	return nil
}

func (r *recipe) kernel() (_ op.Kernel, err error) {
	if r.err != nil {
		return nil, r.err
	}
	for i := range r.steps {
		if r.steps[i].kernel, err = r.steps[i].Def.Kernel(&r.steps[i].Node); err != nil {
			return nil, err
		}
	}
	if len(r.steps) == 1 && slices.Equal(r.steps[0].inputs, span(0, len(r.InputTypes))) {
		return r.steps[0].kernel, nil
	}
	return r.run, nil
}

func (r *recipe) run(c *op.Context) error {
	values, made, inner := make([]*tensor.Tensor, len(r.types)), len(c.Inputs), &op.Context{Env: c.Env}
	for i, input := range c.Inputs {
		input.Retain(1)
		values[i] = input
	}
	defer func() {
		for _, held := range values[:made] {
			held.Release()
		}
	}()
	for i := range r.steps {
		s := &r.steps[i]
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
	for i, result := range r.results {
		c.SetOutput(i, values[result])
	}
	return nil
}
