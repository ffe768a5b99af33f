package linalg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// label names an axis in an equation. A letter is its byte, and the axes under an
// ellipsis count back from -1, so that they line up as broadcasting needs.
type label int

// term is one tensor's subscripts.
type term struct {
	before, after string // the letters on each side of the ellipsis
	ellipsis      bool
}

// labels returns those of a tensor with so many axes under its ellipsis.
func (t term) labels(hidden int) []label {
	var labels []label
	for _, letter := range []byte(t.before) {
		labels = append(labels, label(letter))
	}
	for i := -hidden; i < 0; i++ {
		labels = append(labels, label(i))
	}
	for _, letter := range []byte(t.after) {
		labels = append(labels, label(letter))
	}
	return labels
}

// equation is an Einsum's, such as "...ij,jk->...ik".
type equation struct {
	text   string
	inputs []term
	output term
	loose  string // the letters whose axes may be broadcast, as those under an ellipsis may
}

// Broadcast is the attribute of an Einsum that stands for a BatchMatMulV2, and lists the letters of that one's batch.
const Broadcast = "_broadcast"

// equationOf returns that of an Einsum, or the one that does what a BatchMatMulV2 does.
func equationOf(n *op.Node) (*equation, error) {
	text := n.Str("equation")
	if n.Def.Proto.GetName() == "BatchMatMulV2" {
		x, y := map[bool]string{false: "ik", true: "ki"}[n.Bool("adj_x")], map[bool]string{false: "kj", true: "jk"}[n.Bool("adj_y")]
		text = "..." + x + ",..." + y + "->...ij"
	}
	e, err := parseEquation(text, len(n.InputTypes))
	if err == nil {
		e.loose = n.Str(Broadcast)
	}
	return e, err
}

func parseEquation(text string, inputs int) (*equation, error) {
	e := &equation{text: text}
	left, right, ok := strings.Cut(text, "->")
	subscripts := strings.Split(left, ",")
	switch {
	case !ok || strings.Contains(right, "->"):
		return nil, e.refuse("there must be one '->'")
	case len(subscripts) > 2:
		return nil, e.refuse("there must be one or two inputs")
	case len(subscripts) != inputs:
		return nil, e.refuse("there are %d inputs, but the node has %d", len(subscripts), inputs)
	}
	terms := make([]term, inputs+1)
	for i, letters := range append(subscripts, right) {
		t := &terms[i]
		t.before, t.after, t.ellipsis = strings.Cut(letters, "...")
		if strings.Contains(t.before+t.after, ".") {
			return nil, e.refuse("%q has dots beside those of one ellipsis", letters)
		}
	}
	e.inputs, e.output = terms[:inputs], terms[inputs]
	for _, letter := range e.output.labels(0) {
		if letter == ',' || strings.IndexByte(left, byte(letter)) < 0 {
			return nil, e.refuse("the output's %q is in no input", rune(letter))
		}
	}
	return e, nil
}

func (e *equation) refuse(format string, args ...any) error {
	return errs.Invalid("equation %q: %s", e.text, fmt.Sprintf(format, args...))
}

// labeling is an equation applied to inputs of some shapes.
type labeling struct {
	inputs [][]label
	output []label
	sizes  map[label]int
}

// apply labels the axes of the inputs, any of whose sizes may be unknown.
func (e *equation) apply(shapes [][]int) (labeling, error) {
	l, maxHidden := labeling{sizes: make(map[label]int)}, 0
	for i, t := range e.inputs {
		hidden := len(shapes[i]) - len(t.before) - len(t.after)
		if hidden < 0 || hidden > 0 && !t.ellipsis {
			return l, e.refuse("the subscripts of input %d don't fit its shape %v", i, tensor.Ranked(shapes[i]...))
		}
		l.inputs, maxHidden = append(l.inputs, t.labels(hidden)), max(maxHidden, hidden)
		for axis, name := range l.inputs[i] {
			size, fits := shapes[i][axis], true
			if earlier, seen := l.sizes[name]; seen && (name < 0 || strings.IndexByte(e.loose, byte(name)) >= 0) {
				size, fits = broadcastBatches.join(earlier, size)
			} else if seen {
				size, fits = equalBatches.join(earlier, size)
			}
			if !fits {
				return l, e.refuse("axis %d of input %d has size %d, where another has %d", axis, i, shapes[i][axis], l.sizes[name])
			}
			l.sizes[name] = size
		}
	}
	if maxHidden > 0 && !e.output.ellipsis {
		return l, e.refuse("the output needs an ellipsis for %d axes of the inputs", maxHidden)
	}
	l.output = e.output.labels(maxHidden)
	return l, nil
}

func (l labeling) outputShape() tensor.Shape {
	shape := make(tensor.Shape, len(l.output))
	for i, name := range l.output {
		shape[i] = l.sizes[name]
	}
	return shape
}

func inferEinsum(in *op.Inference) error {
	e, err := equationOf(in.Node)
	if err != nil {
		return err
	}
	shapes := make([][]int, len(in.Inputs))
	for i, t := range e.inputs {
		if shape := in.Inputs[i].Shape; shape.HasRank {
			shapes[i] = shape.Dims
		} else if t.ellipsis {
			return nil
		} else {
			shapes[i] = slices.Repeat([]int{tensor.Unknown}, len(t.before))
		}
	}
	l, err := e.apply(shapes)
	if err == nil {
		in.Outputs[0].Shape = tensor.Ranked(l.outputShape()...)
	}
	return err
}
