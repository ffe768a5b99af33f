package linalg

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// checkEinsum compares with a sum over every value of every letter. The last term is the output's.
func checkEinsum(t *testing.T, d *kerneltest.Device, random *rand.Rand, terms []string, sizes map[rune]int) {
	t.Helper()
	tensors, used := make([]*tensor.Tensor, len(terms)), make(map[rune]int)
	for i, letters := range terms {
		var shape tensor.Shape
		for _, letter := range letters {
			shape, used[letter] = append(shape, sizes[letter]), 0
		}
		tensors[i], _ = tensor.New(tensor.Float32, shape)
	}
	last := len(terms) - 1
	for _, input := range tensors[:last] {
		for i := range input.Size() {
			tensor.MustData[float32](input)[i] = float32(random.IntN(7) - 3)
		}
	}
	element := func(i int) *float32 {
		offset := 0
		for _, letter := range terms[i] {
			offset = offset*sizes[letter] + used[letter]
		}
		return &tensor.MustData[float32](tensors[i])[offset]
	}
	var visit func(letters []rune)
	visit = func(letters []rune) {
		if len(letters) > 0 {
			for used[letters[0]] = range sizes[letters[0]] {
				visit(letters[1:])
			}
			return
		}
		product := float32(1)
		for i := range last {
			product *= *element(i)
		}
		*element(last) += product
	}
	visit(slices.Sorted(maps.Keys(used)))
	equation := strings.Join(terms[:last], ",") + "->" + terms[last]
	if d.Gives(tensors[last], "Einsum", op.With("equation", equation), tensors[:last]...); t.Failed() {
		t.Fatalf("in %s, with sizes %v", equation, sizes)
	}
}

func TestEinsumMatchesItsDefinition(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(3, 4))
	draw := func(letters string) string {
		var drawn []byte
		for _, i := range random.Perm(len(letters))[:random.IntN(min(len(letters), 4)+1)] {
			if random.IntN(8) == 0 || !slices.Contains(drawn, letters[i]) {
				drawn = append(drawn, letters[i])
			}
		}
		return string(drawn)
	}
	for range 2000 {
		sizes := make(map[rune]int)
		for _, letter := range "abcde" {
			sizes[letter] = 1 + random.IntN(4)
		}
		terms := []string{draw("abcdeabcde"), draw("abcdeabcde")}[:min(1+random.IntN(5), 2)]
		checkEinsum(t, d, random, append(terms, draw(strings.Join(terms, ""))), sizes)
	}
	for _, terms := range []string{"aecd abcd acbe", "acbe aecd abcd", "bdec ceb", "bdec cdeb", "bdec "} {
		checkEinsum(t, d, random, strings.Split(terms, " "), map[rune]int{'a': 2, 'b': 33, 'c': 3, 'd': 19, 'e': 35})
	}
}

func TestAttentionReadsItsInputsInPlace(t *testing.T) {
	heads, weights := zeros(2, 5, 3, 4), zeros(2, 3, 5, 5)
	for text, inputs := range map[string][]*tensor.Tensor{
		"abc,cde->abde":   {zeros(2, 5, 6), zeros(6, 3, 4)},
		"aecd,abcd->acbe": {heads, heads},
		"acbe,aecd->abcd": {weights, heads},
		"abcd,cde->abe":   {heads, zeros(3, 4, 6)},
	} {
		e, err := parseEquation(text, 2)
		if err != nil {
			t.Fatal(err)
		}
		if p, err := planEinsum(e, [][]int{inputs[0].Shape(), inputs[1].Shape()}); err != nil || p.pair.a.pack != nil || p.pair.b.pack != nil {
			t.Errorf("%s: got %+v, %v", text, p, err)
		}
	}
}

func TestEinsumEllipsesAndEmptyTensors(t *testing.T) {
	d, equation := kerneltest.New(t, Ops()), func(text string) op.Attrs { return op.With("equation", text) }
	x, y := tensor.Of([]int32{1, 2, 3, 4}, 2, 1, 2), tensor.Of([]int32{1, 0, 0, 1, 1, 1}, 3, 2)
	d.Gives(tensor.Of([]int32{1, 2, 3, 3, 4, 7}, 2, 3), "Einsum", equation("...i,...i->..."), x, y)
	d.Gives(tensor.Of([]int32{5}), "Einsum", equation("i...i->..."), x)
	d.Gives(zeros(2, 3), "Einsum", equation("ij,jk->ik"), zeros(2, 0), zeros(0, 3))
	for text, words := range map[string]string{
		"ij,jk":        "one '->'",
		"ij->i":        "the node has 2",
		"i,j,k->":      "one or two",
		"ij,jk->z":     "'z' is in no input",
		"i..,jk->":     "dots",
		"i,jk->":       "don't fit",
		"ij,jk->ik":    "has size 2, where another has 3",
		"...i,...i->i": "needs an ellipsis",
	} {
		d.Fails(codes.InvalidArgument, words, "Einsum", equation(text), zeros(2, 3), zeros(2, 3))
	}
	facts, err := d.Infer("Einsum", equation("ij,...jk->...ik"), []*tensor.Tensor{x, y}, op.Fact{}, op.FactOf(x))
	if err != nil || facts[0].Shape.String() != "[2,?,2]" {
		t.Errorf("got %v, %v", facts, err)
	}
}

func TestEinsumPlansAgainForNewShapes(t *testing.T) {
	d := kerneltest.New(t, Ops())
	_, kernel, err := d.Prepare("Einsum", op.With("equation", "ij->ji"), zeros(2, 3))
	if err != nil {
		t.Fatal(err)
	}
	for _, rows := range []int{2, 2, 5} {
		outputs := make([]*tensor.Tensor, 1)
		if err := (&op.Context{Env: d.Env}).Call(kernel, []*tensor.Tensor{zeros(rows, 3)}, outputs); err != nil {
			t.Fatal(err)
		}
		kerneltest.Near(t, outputs[0], zeros(3, rows), 0)
	}
}
