package fused

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Name is that of the op that the optimizer makes of several nodes. It gives their bits and their errors.
//
// Its values are numbered: first the inputs, and then the first output of each of ops, of which the last is its own.
// Each op takes its count of numbers from operands. The attribute "3.axis" is the attribute "axis" of op 3.
const Name = "_FusedElementwise"

func listedOp(registry *op.Registry) op.Op {
	o := Expansion(expandListed).Op(registry, Name+"(inputs: Tin...) -> (output: T) "+
		"{Tin: list(type) >= 1, ops: list(string) >= 1, nodes: list(string), counts: list(int), operands: list(int)}", kernelutil.Linear)
	o.Replay = func(n *op.Node) op.Replayer {
		g := Expansion(expandListed).of(n, registry)
		if split, bodies := g.lower(); g.err == nil && split == 0 {
			return formula.New(g.body(0, bodies, Span(0, len(n.InputTypes)))).Replay
		}
		return nil
	}
	return o
}

// List makes the attributes of such a node. The zero value is empty.
type List struct {
	ops, nodes       []string
	counts, operands []int
	attrs            op.Attrs
}

// Add adds a node, with the numbers of its inputs.
func (l *List) Add(n *op.Node, operands ...int) {
	if l.attrs == nil {
		l.attrs = op.Attrs{}
	}
	for name, value := range n.Attrs {
		isImplied := slices.ContainsFunc(n.Def.Proto.GetInputArg(), func(arg *tfpb.OpDef_ArgDef) bool { return arg.GetTypeAttr() == name })
		if !isImplied && name != "_class" && name != "_output_shapes" {
			l.attrs[strconv.Itoa(len(l.ops))+"."+name] = value
		}
	}
	l.ops, l.nodes = append(l.ops, n.Def.Proto.GetName()), append(l.nodes, n.Name)
	l.counts, l.operands, l.attrs["T"] = append(l.counts, len(operands)), append(l.operands, operands...), op.Attr(n.OutputTypes[0])
}

// Attrs returns all but the types of the inputs.
func (l *List) Attrs() op.Attrs {
	maps.Copy(l.attrs, op.With("ops", l.ops, "nodes", l.nodes, "counts", l.counts, "operands", l.operands))
	return l.attrs
}

func expandListed(g *Subgraph) []Value {
	ops, nodes, counts, operands := g.Strs("ops"), g.Strs("nodes"), g.Ints("counts"), g.Ints("operands")
	if len(nodes) != len(ops) || len(counts) != len(ops) {
		g.Fail(errs.Invalid("there are %d ops, but %d names of nodes and %d counts", len(ops), len(nodes), len(counts)))
		return nil
	}
	attrs, values := attrsByStep(g.Attrs), Span(0, len(g.InputTypes))
	plain := map[string]*op.Node{} // Binding each op of a long chain for itself would take much of the time to compile it.
	for i, name := range ops {
		count := counts[i]
		if count < 1 || count > len(operands) || slices.Min(operands[:count]) < 0 || slices.Max(operands[:count]) >= len(values) {
			g.Fail(errs.Invalid("op %d, %s, needs %d operands in [0, %d)", i, name, count, len(values)))
			return nil
		}
		inputs, first := make([]Value, count), len(g.steps)
		for j, operand := range operands[:count] {
			inputs[j] = values[operand]
		}
		if n := plain[name]; n != nil && attrs[i] == nil && slices.Equal(n.InputTypes, g.TypesOf(inputs)) {
			values = append(values, g.append(step{Node: n, inputs: inputs}))
		} else if values = append(values, g.Add(name, attrs[i], inputs...)); g.err != nil {
			return nil
		} else if attrs[i] == nil && len(g.steps) == first+1 {
			plain[name] = g.steps[first].Node
		}
		for j := first; j < len(g.steps); j++ {
			if g.steps[j].origin = (&origin{nodes[i], name}); !TakesEpilogue(g.steps[j].Node) && Lower(g.steps[j].Node) == nil {
				g.Fail(errs.Invalid("%q can't be fused, since it is neither a product nor a formula", name))
			}
		}
		operands = operands[count:]
	}
	last := values[len(values)-1:]
	if g.err == nil && g.types[last[0]] != g.Type("T") {
		g.Fail(errs.Invalid("the last op gives %v, but T is %v", g.types[last[0]], g.Type("T")))
	}
	return last
}

func attrsByStep(all op.Attrs) map[int]op.Attrs {
	byStep := map[int]op.Attrs{}
	for key, value := range all {
		number, name, _ := strings.Cut(key, ".")
		if i, err := strconv.Atoi(number); name != "" && err == nil {
			if byStep[i] == nil {
				byStep[i] = op.Attrs{}
			}
			byStep[i][name] = value
		}
	}
	return byStep
}
