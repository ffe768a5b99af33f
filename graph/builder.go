package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// producerVersion is the version of the graph format that TensorFlow 2.19 writes.
const producerVersion = 2129

// Builder makes a graph or a function in Go. Type attributes are inferred from
// inputs. Mistakes are reported at the end, by [Builder.Graph] or [Builder.Function].
type Builder struct {
	ops       *op.Registry
	functions []*tfpb.FunctionDef
	drafts    []*draft
	args      int
}

type draft struct {
	name, op, device string
	attrs            op.Attrs
	inputs, controls []Value
	err              error // why a constant's value can't be used
}

// Value is an output of a node that is being built. Its methods that return a
// Value change that node, and return the same Value.
type Value struct {
	draft *draft
	index int
}

// NewBuilder returns a builder that knows the ops of a registry, and some functions.
func NewBuilder(ops *op.Registry, functions ...*tfpb.FunctionDef) *Builder {
	return &Builder{ops: ops, functions: functions}
}

// Op adds a node that runs an op or calls a function, and returns its first output.
func (b *Builder) Op(name string, inputs ...Value) Value {
	d := &draft{name: fmt.Sprintf("%s_%d", strings.TrimPrefix(name, "_"), len(b.drafts)), op: name, attrs: op.Attrs{}, inputs: slices.Clone(inputs)}
	b.drafts = append(b.drafts, d)
	return Value{draft: d}
}

// Const adds a constant.
func (b *Builder) Const(value *tensor.Tensor) Value {
	v := b.Op("Const").With("value", value)
	if v.draft.err = value.Err(); v.draft.err == nil {
		v.With("dtype", value.DType())
	}
	return v
}

// Placeholder adds a tensor that must be fed. To limit its shape, give it the attribute "shape".
func (b *Builder) Placeholder(name string, dtype tensor.DType) Value {
	return b.Op("Placeholder").Named(name).With("dtype", dtype)
}

// Arg adds the next argument of a function.
func (b *Builder) Arg(name string, dtype tensor.DType) Value {
	b.args++
	return b.Op("_Arg").Named(name).With("T", dtype).With("index", b.args-1)
}

// Named names the node.
func (v Value) Named(name string) Value {
	v.draft.name = name
	return v
}

// On requests a device for the node.
func (v Value) On(device string) Value {
	v.draft.device = device
	return v
}

// With sets an attribute of the node to any value that [op.Attr] takes.
func (v Value) With(attr string, value any) Value {
	v.draft.attrs[attr] = op.Attr(value)
	return v
}

// After makes the node wait for others.
func (v Value) After(controls ...Value) Value {
	v.draft.controls = append(v.draft.controls, controls...)
	return v
}

// AddInput gives the node one more input, which may have been made after it.
// That is how a loop's Merge gets its back edge.
func (v Value) AddInput(input Value) Value {
	v.draft.inputs = append(v.draft.inputs, input)
	return v
}

// Out returns another output of the same node.
func (v Value) Out(index int) Value { return Value{v.draft, index} }

// Node returns the node's name, by which it is run as a target.
func (v Value) Node() string { return v.draft.name }

// String returns the output's name, by which it is fed or fetched.
func (v Value) String() string { return fmt.Sprintf("%s:%d", v.draft.name, v.index) }

// Graph returns the graph, with all the builder's functions.
func (b *Builder) Graph() (*tfpb.GraphDef, error) {
	g, _, err := b.build()
	if err != nil {
		return nil, err
	}
	def := g.Def()
	def.Versions = &tfpb.VersionDef{Producer: producerVersion}
	if len(b.functions) > 0 {
		def.Library = &tfpb.FunctionDefLibrary{Function: slices.Clone(b.functions)}
	}
	return def, nil
}

type built map[*draft]*Node

func (nodes built) output(v Value) (Output, error) {
	n := nodes[v.draft]
	if n == nil {
		return Output{}, errs.Invalid("a value was not made by this builder")
	}
	if v.index < 0 || v.index >= len(n.OutputTypes) {
		return Output{}, errs.Invalid("there is no tensor %q: %s has %d outputs", v.String(), n.Op, len(n.OutputTypes))
	}
	return n.Out(v.index), nil
}

func (b *Builder) build() (*Graph, built, error) {
	library, err := NewLibrary(b.ops, b.functions...)
	if err != nil {
		return nil, nil, err
	}
	g, nodes := New(library), built{}
	for _, d := range b.drafts {
		if err := cmp.Or(d.err, g.checkNewName(d.name, d.op)); err != nil {
			return nil, nil, errs.AtNode(err, d.name, d.op)
		}
		inputs := make([]Output, len(d.inputs))
		for i, input := range d.inputs {
			inputs[i], _ = nodes.output(input) // Later nodes, and mistakes, are dealt with below.
		}
		if nodes[d], err = g.Add(d.name, d.op, d.attrs, inputs...); err != nil {
			return nil, nil, err
		}
		nodes[d].Device = d.device
	}
	for _, d := range b.drafts {
		n := nodes[d]
		for i, input := range d.inputs {
			if n.Inputs[i], err = nodes.output(input); err != nil {
				return nil, nil, n.Errorf("input %d: %v", i, err)
			}
		}
		for _, control := range d.controls {
			n.Controls = append(n.Controls, nodes[control.draft])
		}
	}
	return g, nodes, g.Validate()
}

// Function returns a function of the builder's arguments. Every stateful node is
// one of its control outputs, so it runs whether or not a result needs it.
func (b *Builder) Function(name string, results ...Value) (*tfpb.FunctionDef, error) {
	g, nodes, err := b.build()
	if err != nil {
		return nil, err
	}
	outputs := make([]Output, len(results))
	for i, value := range results {
		if outputs[i], err = nodes.output(value); err != nil {
			return nil, errs.Invalid("result %d: %w", i, err)
		}
	}
	def := g.FunctionDef(name, g.NodesOf("_Arg"), outputs)
	def.ControlRet = map[string]string{}
	for _, n := range g.nodes {
		if n.Op != "_Arg" && n.IsStateful() {
			def.Signature.ControlOutput, def.ControlRet[n.Name] = append(def.Signature.ControlOutput, n.Name), n.Name
		}
	}
	def.Signature.IsStateful = len(def.ControlRet) > 0
	return def, nil
}
