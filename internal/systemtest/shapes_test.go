package systemtest

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAMisshapenGraphIsRefusedBeforeItRuns(t *testing.T) {
	b := newBuilder(t)
	x := b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(2, 3))
	b.Op("MatMul", x, b.Const(tensor.Of(make([]float32, 20), 4, 5))).Named("product")
	step := troupe.Step{Feeds: troupe.Tensors{"x": nil}, Fetches: []string{"product"}}
	_, err := load(t, newRuntime(t), b).Compile(t.Context(), step)
	expect.Error(t, err, codes.InvalidArgument, `"product"`, "[2,3]", "[4,5]")
}

func TestAVariableMayOutgrowItsDeclaredShape(t *testing.T) {
	b := newBuilder(t)
	v := variable(b).With("shape", tensor.Ranked(2))
	b.Op("AssignVariableOp", v, b.Const(tensor.Of([]int32{1, 2, 3}, 3))).Named("grow")
	b.Op("Shape", b.Op("AddV2", read(b, v), b.Const(tensor.Of([]int32{1, 1, 1}, 3)))).Named("shape")
	model := load(t, newRuntime(t), b, troupe.WithChecks())
	run(t, model, targets("grow"))
	expect.Equal(t, "the sum's shape", tensor.MustData[int32](fetch(t, model, "shape", nil)), []int32{3})
}

func TestCheckingModeCatchesAFalseShapeFunction(t *testing.T) {
	for want, claim := range map[string]op.Fact{
		"to have shape [3], but has [2]": {Shape: tensor.Ranked(3)},
		"to hold [4 6]":                  {Shape: tensor.Ranked(2), Ints: []int{4, 6}},
	} {
		liar := op.Op{
			Signature: "Liar() -> (pair: int32) stateful",
			Shape: func(in *op.Inference) error {
				in.Outputs[0] = claim
				return nil
			},
			Kernel: func(*op.Node) (op.Kernel, error) {
				return func(c *op.Context) error {
					copy(op.Output[int32](c, 0, tensor.Shape{2}), []int32{4, 5})
					return nil
				}, nil
			},
		}
		b, rt := newBuilder(t, liar), newRuntime(t, troupe.WithOps(liar))
		b.Op("Liar").Named("liar")
		run(t, load(t, rt, b), targets("liar"))
		_, err := load(t, rt, b, troupe.WithChecks()).Run(t.Context(), targets("liar"))
		expect.Error(t, err, codes.Internal, "liar:0", want)
	}
}

func TestAModelSpreadAutomaticallyGivesTheSameAnswer(t *testing.T) {
	var scores [][]float32
	for parts, options := range map[int][]troupe.Option{1: nil, 3: {threeWorkers, troupe.WithPlacement(compile.Auto()), troupe.WithChecks()}} {
		model, err := newRuntime(t, options...).Load(t.Context(), digits)
		expect.OK(t, err)
		step := troupe.Step{Signature: serving, Feeds: troupe.Tensors{"image": sample(t)["image"]}}
		program, err := model.Compile(t.Context(), step)
		expect.OK(t, err)
		expect.Equal(t, "the partitions", len(program.Parts), parts)
		scores = append(scores, tensor.MustData[float32](run(t, model, step)["scores"]))
	}
	expect.Equal(t, "the scores", scores[0], scores[1])
}
