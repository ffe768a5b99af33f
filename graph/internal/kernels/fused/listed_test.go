package fused_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// operandOf returns random numbers in a shape that broadcasts to the one given.
func operandOf(r *rand.Rand, full tensor.Shape) *tensor.Tensor {
	shape, cut := slices.Clone(full), r.IntN(len(full)+1)
	switch r.IntN(4) {
	case 0:
		shape = shape[cut:]
	case 1:
		copy(shape[cut:], []int{1, 1, 1})
	case 2:
		shape[cut%len(shape)] = 1
	}
	x := zeros(shape...)
	for i := range x.Size() {
		tensor.MustData[float32](x)[i] = r.Float32()*2 - 0.25
	}
	return x
}

func zeros(dims ...int) *tensor.Tensor {
	t, _ := tensor.New(tensor.Float32, dims)
	return t
}

// sketch runs ops one at a time, and keeps what it takes to run them as one node.
type sketch struct {
	*kerneltest.Device
	t      *testing.T
	inputs []*tensor.Tensor
	steps  []sketchStep
}

type sketchStep struct {
	node     *op.Node
	operands []*tensor.Tensor
	result   *tensor.Tensor
}

func (s *sketch) input(t *tensor.Tensor) *tensor.Tensor {
	s.inputs = append(s.inputs, t)
	return t
}

func (s *sketch) ints(values ...int) *tensor.Tensor {
	t, _ := tensor.New(tensor.Int64, tensor.Shape{len(values)})
	for i, value := range values {
		tensor.MustData[int64](t)[i] = int64(value)
	}
	return s.input(t)
}

func (s *sketch) run(name string, attrs op.Attrs, operands ...*tensor.Tensor) *tensor.Tensor {
	node, _, err := s.Prepare(name, attrs, operands...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.steps = append(s.steps, sketchStep{node, operands, s.Run(name, attrs, operands...)[0].Clone()})
	return s.steps[len(s.steps)-1].result
}

func (s *sketch) checkFused() {
	s.t.Helper()
	var list fused.List
	values, story := slices.Clone(s.inputs), ""
	for _, step := range s.steps {
		var numbers []int
		for _, operand := range step.operands {
			numbers = append(numbers, slices.Index(values, operand))
		}
		list.Add(step.node, numbers...)
		values, story = append(values, step.result), fmt.Sprintln(story, step.node.Def.Proto.GetName(), numbers, step.result.Shape())
	}
	got, want, failed := s.Run(fused.Name, list.Attrs(), s.inputs...)[0], values[len(values)-1], s.t.Failed()
	if got.DType() == want.DType() && got.Shape().Equal(want.Shape()) && bytes.Equal(got.Bytes(), want.Bytes()) { // Near is much slower.
		return
	}
	if kerneltest.Near(s.t, got, want, 0); s.t.Failed() && !failed {
		s.t.Fatal(story)
	}
}

// grow adds a random op of x, and maybe of an earlier value or a new input.
func (s *sketch) grow(r *rand.Rand, x *tensor.Tensor) *tensor.Tensor {
	shape, other := x.Shape(), s.steps[r.IntN(len(s.steps))].result
	joined, fits := kernelutil.Broadcast(nil, shape, other.Shape())
	if !fits || joined.Size() > 1<<18 || other.DType() != tensor.Float32 || other.Rank() != x.Rank() || r.IntN(2) == 0 {
		other = s.input(operandOf(r, shape))
	}
	pick := func(names ...string) string { return names[r.IntN(len(names))] }
	switch r.IntN(9) {
	case 0:
		return s.run(pick("Relu", "Relu6", "Tanh", "Sin", "Square", "LeakyRelu", "Softmax", "LogSoftmax"), nil, x)
	case 1:
		half := s.run("Cast", op.With("DstT", tensor.Float16), x)
		return s.run("Cast", op.With("DstT", tensor.Float32), s.run(pick("Exp", "Neg"), nil, half))
	case 2:
		return s.run("SelectV2", nil, s.run("Less", nil, x, other), other, x)
	case 3, 4:
		axes := [][]int{{-1}, {0}, r.Perm(len(shape))[:r.IntN(len(shape)+1)]}[r.IntN(3)]
		total := s.run(pick("Mean", "Sum", "Max"), op.With("keep_dims", true), x, s.ints(axes...))
		if r.IntN(3) == 0 {
			return total
		}
		return s.run("Sub", nil, x, s.run("Abs", nil, total))
	case 5:
		if x.Size() > 0 {
			return s.run("Reshape", nil, x, s.ints([][]int{{-1, shape[len(shape)-1]}, {shape[0], -1}, {-1, 1, shape[0]}}[r.IntN(3)]...))
		}
	case 6:
		multiples := slices.Repeat([]int{1}, len(shape))
		multiples[r.IntN(len(shape))] = 2
		return s.run("Tile", nil, x, s.ints(multiples...))
	}
	return s.run(pick("AddV2", "Mul", "Sub", "Maximum", "Atan2"), nil, other, x)
}

func TestAFormulaGivesTheBitsOfItsOps(t *testing.T) {
	d, r := newDevice(t), rand.New(rand.NewPCG(7, 8))
	shapes := []tensor.Shape{{1}, {19}, {17000}, {3, 5}, {2, 0, 3}, {2, 3, 4}, {70, 1, 61}, {3, 2051}, {1500, 3}, {3, 300, 2, 40}, {6, 6}}
	for trial := range 400 {
		s := &sketch{Device: d, t: t}
		x := s.run("Neg", nil, s.input(noise(r, -2, shapes[trial%len(shapes)]...)))
		for range 1 + trial%7 {
			x = s.grow(r, x)
		}
		s.checkFused()
	}
}

func TestAnEpilogueGivesTheBitsOfItsOps(t *testing.T) {
	d, r := newDevice(t), rand.New(rand.NewPCG(9, 8))
	for trial := range 240 {
		s, side, cols := &sketch{Device: d, t: t}, []int{1, 5, 18}[r.IntN(3)], []int{1, 7, 32, 70}[r.IntN(4)]
		name, attrs := []string{"MatMul", "BatchMatMulV2", "Conv2D", "DepthwiseConv2dNative"}[trial%4], op.With("strides", []int{1, 1, 1, 1}, "padding", "SAME")
		left := [][]int{{side * side, 9}, {2, side, 9}, {2, side, side, 32}, {2, side, side, cols}}[trial%4]
		right := [][]int{{9, 8 * cols}, {1 + trial/4%2, 9, cols}, {3, 3, 32, cols}, {3, 3, cols, 1 + trial/4%2}}[trial%4]
		x := s.run(name, attrs, s.input(noise(r, -2, left...)), s.input(noise(r, -2, right...)))
		for range trial % 3 {
			x = s.run([]string{"AddV2", "Mul"}[r.IntN(2)], nil, x, s.input(noise(r, -2, x.Shape()[r.IntN(2)*(x.Rank()-1):]...)))
		}
		for range 1 + r.IntN(3) {
			x = s.grow(r, x)
		}
		s.checkFused()
	}
}

func listed(ops []string, counts []int, operands ...int) op.Attrs {
	nodes := make([]string, len(ops))
	for i := range nodes {
		nodes[i] = fmt.Sprint("step", i)
	}
	return op.With("ops", ops, "nodes", nodes, "counts", counts, "operands", operands, "T", tensor.Float32)
}

func TestAFormulaBlamesTheNodeWhoseShapesClash(t *testing.T) {
	_, err := newDevice(t).Try(fused.Name, listed([]string{"Neg", "Mul", "Exp"}, []int{1, 2, 1}, 0, 2, 1, 3), zeros(2), zeros(3))
	if cause, ok := errors.AsType[*errs.Error](err); !ok || cause.Node != "step1" || cause.Op != "Mul" || cause.Code != codes.InvalidArgument {
		t.Errorf("got %v", err)
	}
}

func TestABadFormulaIsRefused(t *testing.T) {
	d := newDevice(t)
	d.Fails(codes.InvalidArgument, "neither a product nor a formula", fused.Name, listed([]string{"ZerosLike"}, []int{1}, 0), zeros(2))
	d.Fails(codes.InvalidArgument, "2 operands in [0, 1)", fused.Name, listed([]string{"Mul"}, []int{2}, 0, 1), zeros(2))
	d.Fails(codes.InvalidArgument, "2 operands", fused.Name, listed([]string{"Mul"}, []int{2}, 0), zeros(2))
	d.Fails(codes.InvalidArgument, "is given", fused.Name, listed([]string{"Mul"}, []int{2}, 0, 1), zeros(2), tensor.Scalar(true))
	d.Fails(codes.InvalidArgument, "but T is", fused.Name, listed([]string{"IsNan"}, []int{1}, 0), zeros(2))
	threeFactors := listed([]string{"BatchMatMulV2", "Softmax", "Einsum"}, []int{2, 1, 3}, 0, 1, 2, 0, 1, 3)
	threeFactors["2.equation"] = op.Attr("ij,jk,kl->il")
	d.Fails(codes.InvalidArgument, "inputs", fused.Name, threeFactors, zeros(2, 2), zeros(2, 2))
	d.Fails(codes.InvalidArgument, "0 counts", fused.Name, listed([]string{"Neg"}, nil, 0), zeros(2))
}

func TestAttentionGivesTheBitsOfItsOps(t *testing.T) {
	d, r := newDevice(t), rand.New(rand.NewPCG(3, 8))
	for trial := range 36 {
		s, rows, cols := &sketch{Device: d, t: t}, []int{1, 7, 130}[trial%3], []int{1, 20, 700}[trial/3%3]
		random := func(dims ...int) *tensor.Tensor { return s.input(noise(r, -2, dims...)) }
		weigh := func(scores *tensor.Tensor) *tensor.Tensor {
			return s.run("Softmax", nil, s.run("AddV2", nil, s.run("Mul", nil, scores, random()), s.input(operandOf(r, scores.Shape()))))
		}
		switch batch := 1 + trial/9%2; {
		case trial < 18: // The values may have a batch that the scores lack.
			scores := s.run("BatchMatMulV2", op.With("adj_y", true), random(batch, 3, rows, 8), random(1, 3, cols, 8))
			s.run("BatchMatMulV2", nil, weigh(scores), random(1+r.IntN(2), 3, cols, 5))
		default:
			scores := s.run("Einsum", op.With("equation", "aecd,abcd->acbe"), random(batch, cols, 3, 8), random(batch, rows, 3, 8))
			s.run("Einsum", op.With("equation", "acbe,aecd->abcd"), weigh(scores), random(batch, cols, 3, 5))
		}
		s.checkFused()
	}
}

func TestAttentionNeverStoresAllItsScores(t *testing.T) {
	r, s := rand.New(rand.NewPCG(3, 8)), &sketch{Device: newDevice(t), t: t}
	x := func() *tensor.Tensor { return s.input(noise(r, -2, 2, 1000, 4)) }
	s.run("BatchMatMulV2", nil, s.run("Softmax", nil, s.run("BatchMatMulV2", op.With("adj_y", true), x(), x())), x())
	s.Pool = &tensor.Pool{Limit: func(bytes int, allocate func()) error {
		if bytes > 4<<20 {
			return errs.New(codes.ResourceExhausted, "%d bytes are too many", bytes)
		}
		allocate()
		return nil
	}}
	s.checkFused()
}

func TestAFormulaMovesElementsOfAnyPlainType(t *testing.T) {
	d := newDevice(t)
	for dtype := tensor.Invalid; !dtype.IsRef(); dtype++ {
		if !dtype.IsPlain() {
			continue
		}
		x, _ := tensor.New(dtype, tensor.Shape{2, 1})
		x.Bytes()[0] = 1
		s := &sketch{Device: d, t: t}
		s.run("Tile", nil, s.run("BroadcastTo", nil, s.input(x), s.ints(2, 3)), s.ints(2, 1))
		s.checkFused()
	}
}

func TestTheCostOfASmallProductIncludesWhatFollows(t *testing.T) {
	const large = 4 * op.ChunkCost
	d, one := newDevice(t), zeros(1, 1)
	for name, other := range map[string]*tensor.Tensor{"AddV2": zeros(large), "BroadcastTo": tensor.Of([]int32{1, large}), "Tile": tensor.Of([]int32{1, large})} {
		node, _, err := d.Prepare(fused.Name, listed([]string{"MatMul", name, "Exp"}, []int{2, 2, 1}, 0, 1, 3, 2, 4), one, one, other)
		if err != nil {
			t.Fatal(err)
		}
		if cost := node.CostFunc()([]*tensor.Tensor{one, one, other}); cost < op.ChunkCost {
			t.Errorf("with %s, the cost of %d elements is %d", name, large, cost)
		}
	}
}
