package rewrite

import (
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// simplifyArithmetic removes ops that change nothing, and puts cheaper ones in the
// place of others. It never reassociates, so answers keep their rounding.
func simplifyArithmetic(g *Graph) {
	for _, n := range g.order {
		if rule := rules[n.Op]; rule != nil && !readsReference(n) && g.deviceType(n) == device.CPU {
			rule(g, n)
		}
	}
}

var rules = map[string]func(*Graph, *graph.Node){
	"StopGradient": passOn, "PreventGradient": passOn, "Snapshot": passOn, "PlaceholderWithDefault": passOn,
	"Cast": sameTypeCast, "AddN": sumOfOne, "Reshape": sameShapeReshape, "Transpose": identityTranspose,
	"Neg": involution, "LogicalNot": involution, "MatMul": absorbTransposes, "Pow": squareByPow,
	"Mul": neutral(1, 0, 1), "RealDiv": neutral(1, 1), "Sub": neutral(0, 1), "Add": addZero, "AddV2": addZero,
}

// hasCommonType reports whether all the arithmetic ops have kernels for a node's type. A node without one must still fail.
func hasCommonType(n *graph.Node) bool { return isFloat(n) || isInteger(n) }

func isFloat(n *graph.Node) bool {
	return n.OutputTypes[0] == tensor.Float32 || n.OutputTypes[0] == tensor.Float64
}

func isInteger(n *graph.Node) bool {
	return n.OutputTypes[0] == tensor.Int32 || n.OutputTypes[0] == tensor.Int64
}

func passOn(g *Graph, n *graph.Node) { g.forward(n, n.Inputs[0]) }

func sameTypeCast(g *Graph, n *graph.Node) {
	if n.InputTypes[0] == n.OutputTypes[0] {
		passOn(g, n)
	}
}

func sumOfOne(g *Graph, n *graph.Node) {
	if len(n.Inputs) == 1 && hasCommonType(n) {
		passOn(g, n)
	}
}

// isScalar reports whether a tensor is a constant of rank 0, which broadcasts nothing, with this value.
func isScalar(o graph.Output, value int) bool {
	t := smallConstant(o)
	if t == nil || t.Rank() > 0 || !slices.Contains([]any{int32(value), int64(value), float32(value), float64(value)}, t.At(0)) {
		return false
	}
	return value != 0 || slices.Max(t.Bytes()) == 0 // Subtracting -0 turns -0 into +0.
}

// neutral returns the rule for a binary op that does nothing if one of these inputs is value.
func neutral(value int, inputs ...int) func(*Graph, *graph.Node) {
	return func(g *Graph, n *graph.Node) {
		for _, i := range inputs {
			if (isFloat(n) || isInteger(n) && n.Op != "RealDiv") && isScalar(n.Inputs[i], value) {
				g.forward(n, n.Inputs[1-i], n.Inputs[i])
				return
			}
		}
	}
}

// addZero leaves floats alone, since adding zero turns -0 into +0.
func addZero(g *Graph, n *graph.Node) {
	if isInteger(n) {
		neutral(0, 0, 1)(g, n)
	}
}

func squareByPow(g *Graph, n *graph.Node) {
	if isFloat(n) && isScalar(n.Inputs[1], 2) {
		g.waitFor(n, n.Inputs[1])
		g.replace(n, "Mul", nil, n.Inputs[0], n.Inputs[0])
	}
}

// producer returns the node behind an input if it runs this op, and n may do its work for it.
func (g *Graph) producer(n *graph.Node, input int, opName string) *graph.Node {
	from := n.Inputs[input].Node
	if from.Op != opName || from.Device != n.Device || len(from.Controls) > 0 || readsReference(from) || g.Preserved[from] {
		return nil
	}
	return from
}

func involution(g *Graph, n *graph.Node) {
	if first := g.producer(n, 0, n.Op); first != nil && (hasCommonType(n) || n.Op == "LogicalNot") {
		g.forward(n, first.Inputs[0])
	}
}

// constantInts returns a constant integer vector's entries, or nil.
func constantInts(o graph.Output) []int {
	if t := smallConstant(o); t != nil && t.Rank() == 1 {
		return op.FactOf(t).Ints
	}
	return nil
}

func sameShapeReshape(g *Graph, n *graph.Node) {
	sizes := constantInts(n.Inputs[1])
	if sizes == nil {
		return
	}
	if shape, ok := g.fact(n.Inputs[0]).Shape.Full(); ok && shape.Equal(sizes) {
		g.forward(n, n.Inputs[0], n.Inputs[1])
	}
}

// identityTranspose removes a Transpose that moves no axis, or that undoes the one before it.
func identityTranspose(g *Graph, n *graph.Node) {
	axes, from, dropped := constantInts(n.Inputs[1]), n.Inputs[0], n.Inputs[1:]
	if first := g.producer(n, 0, "Transpose"); first != nil && !isIdentityPermutation(axes) {
		axes, from, dropped = compose(constantInts(first.Inputs[1]), axes), first.Inputs[0], []graph.Output{n.Inputs[1], first.Inputs[1]}
	}
	if isIdentityPermutation(axes) && len(g.fact(from).Shape.Dims) == len(axes) {
		g.forward(n, from, dropped...)
	}
}

func isIdentityPermutation(axes []int) bool {
	for i, axis := range axes {
		if axis != i {
			return false
		}
	}
	return len(axes) > 0
}

// compose returns the one permutation that does what two do in turn, or nil.
func compose(first, second []int) (axes []int) {
	for _, axis := range second {
		if len(first) != len(second) || axis < 0 || axis >= len(first) {
			return nil
		}
		axes = append(axes, first[axis])
	}
	return axes
}

// absorbTransposes has a product read a matrix the other way round. Both ops refuse any other rank.
func absorbTransposes(g *Graph, n *graph.Node) {
	for i, flag := range []string{"transpose_a", "transpose_b"} {
		if t := g.producer(n, i, "Transpose"); t != nil && slices.Equal(constantInts(t.Inputs[1]), []int{1, 0}) {
			attrs, inputs := maps.Clone(n.Attrs), slices.Clone(n.Inputs)
			attrs[flag], inputs[i] = op.Attr(!n.Bool(flag)), t.Inputs[0]
			g.waitFor(n, t.Inputs[1])
			g.replace(n, n.Op, attrs, inputs...)
		}
	}
}
