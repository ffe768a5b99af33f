package flow

import (
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

type tensors = []*tensor.Tensor

func TestValuesPassThrough(t *testing.T) {
	d, x := kerneltest.New(t, Ops()), tensor.Of([]int32{1, 2})
	for _, name := range []string{
		"Identity", "IdentityN", "StopGradient", "PreventGradient", "GuaranteeConst", "Snapshot", "DeepCopy", "DebugIdentityV2",
		"Exit", "NextIteration",
	} {
		d.Gives(x, name, nil, x)
	}
	d.Gives(x, "Enter", op.With("frame_name", "loop"), x)
	d.Gives(x, "PlaceholderWithDefault", op.With("shape", tensor.OfRank(1)), x)
	d.Gives(x, "Print", nil, x, tensor.Scalar("a"), tensor.Scalar(1.5))
	if outputs := d.Run("PrintV2", nil, tensor.Scalar("a")); len(outputs) > 0 {
		t.Errorf("PrintV2 gave %v", outputs)
	}
}

func TestConstantsAndPlaceholders(t *testing.T) {
	d, x := kerneltest.New(t, Ops()), tensor.Of([]int32{1, 2})
	d.Gives(x, "Const", op.With("dtype", tensor.Int32, "value", x))
	d.Fails(codes.InvalidArgument, "the constant's value is int32", "Const", op.With("dtype", tensor.Int64, "value", x))
	for _, name := range []string{"Placeholder", "PlaceholderV2"} {
		d.Fails(codes.InvalidArgument, "fed a tensor of float32[?,3]", name, op.With("dtype", tensor.Float32, "shape", tensor.Ranked(-1, 3)))
	}
}

func TestAssert(t *testing.T) {
	d, words, x := kerneltest.New(t, Ops()), tensor.Scalar("x was"), tensor.Of([]int32{1, 2, 3, 4}, 2, 2)
	d.Run("Assert", nil, tensor.Scalar(true), words)
	d.Fails(codes.InvalidArgument, "assertion failed: [x was] [1 2 3 ...]", "Assert", nil, tensor.Scalar(false), words, x)
	d.Fails(codes.InvalidArgument, "[1 2 3 4]", "Assert", op.With("summarize", -1), tensor.Scalar(false), x)
	d.Fails(codes.InvalidArgument, "must be a scalar", "Assert", nil, tensor.Of([]bool{true}), words)
}

func TestEnsureShape(t *testing.T) {
	d, x, wide := kerneltest.New(t, Ops()), tensor.Of([]int32{1, 2}, 1, 2), op.With("shape", tensor.Ranked(-1, 2))
	d.Gives(x, "EnsureShape", wide, x)
	d.Fails(codes.InvalidArgument, "must have shape [?,2], but has [2]", "EnsureShape", wide, tensor.Of([]int32{1, 2}))
	facts, err := d.Infer("EnsureShape", wide, tensors{x}, op.Fact{Shape: tensor.Ranked(5, -1)})
	if got := facts[0].Shape.String(); err != nil || got != "[5,2]" {
		t.Errorf("inferred shape %s (%v), want [5,2]", got, err)
	}
}

func TestToBool(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for want, inputs := range map[bool]tensors{
		true:  {tensor.Scalar(true), tensor.Scalar[int8](-1), tensor.Scalar(0.5), tensor.Scalar("a"), tensor.Of([]bool{false})},
		false: {tensor.Scalar(false), tensor.Scalar[int64](0), tensor.Scalar[float32](0), tensor.Scalar(""), tensor.Of([]int32{})},
	} {
		for _, input := range inputs {
			d.Gives(tensor.Scalar(want), "ToBool", nil, input)
		}
	}
	d.Fails(codes.InvalidArgument, "can't be a predicate", "ToBool", nil, tensor.Scalar(1i))
}

// call runs a kernel without kerneltest's checks, which allow no dead tensor. The examples give the inputs' types.
func call(t *testing.T, name string, attrs op.Attrs, examples, inputs tensors) tensors {
	t.Helper()
	d := kerneltest.New(t, Ops())
	node, kernel, err := d.Prepare(name, attrs, examples...)
	if err != nil {
		t.Fatal(err)
	}
	outputs := make(tensors, len(node.OutputTypes))
	if err := (&op.Context{Env: d.Env}).Call(kernel, inputs, outputs); err != nil {
		t.Fatal(err)
	}
	return outputs
}

func TestSwitchesLeaveOneOutputAlive(t *testing.T) {
	x, three := tensor.Scalar("x"), op.With("num_outs", 3)
	for _, test := range []struct {
		name   string
		attrs  op.Attrs
		choice *tensor.Tensor
		want   tensors
	}{
		{"Switch", nil, tensor.Scalar(false), tensors{x, nil}},
		{"Switch", nil, tensor.Scalar(true), tensors{nil, x}},
		{"_SwitchN", three, tensor.Scalar[int32](1), tensors{nil, x, nil}},
		{"_SwitchN", three, tensor.Scalar[int32](-1), tensors{nil, nil, x}},
		{"_SwitchN", three, tensor.Scalar[int32](3), tensors{nil, nil, x}},
	} {
		inputs := tensors{x, test.choice}
		if got := call(t, test.name, test.attrs, inputs, inputs); !slices.Equal(got, test.want) {
			t.Errorf("%s on %v gave %v, want %v", test.name, test.choice, got, test.want)
		}
	}
	kerneltest.New(t, Ops()).Fails(codes.InvalidArgument, "must be a scalar", "Switch", nil, x, tensor.Of([]bool{true}))
}

func TestMergeTakesTheLiveInput(t *testing.T) {
	x := tensor.Scalar("x")
	outputs := call(t, "Merge", nil, tensors{x, x}, tensors{nil, x})
	kerneltest.Near(t, outputs[0], x, 0)
	kerneltest.Near(t, outputs[1], tensor.Scalar[int32](1), 0)

	facts, err := kerneltest.New(t, Ops()).Infer("Merge", nil, tensors{x, x}, op.Fact{Shape: tensor.Ranked(1, 3)}, op.Fact{Shape: tensor.Ranked(2, 3)})
	if got := facts[0].Shape.String(); err != nil || got != "[?,3]" {
		t.Errorf("inferred shape %s (%v), want [?,3]", got, err)
	}
}
