package saver

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const fixtures = "../../checkpoint/testdata"

var whole = tensor.Scalar(fixtures + "/whole")

func list(words ...string) *tensor.Tensor { return tensor.Of(words) }

func as(dtypes ...tensor.DType) op.Attrs { return op.With("dtypes", dtypes) }

func TestRestoreGivesTensorsAndSlices(t *testing.T) {
	d := kerneltest.New(t, Ops())
	got := d.Run("RestoreV2", as(tensor.Float32, tensor.Int64, tensor.String, tensor.Float32), whole,
		list("scalar", "int64", "strings", "empty"), list("", "2 3 -:1,2", "2 2 0,1:-", "2 0 -:-"))
	for i, want := range []*tensor.Tensor{
		tensor.Scalar[float32](2.5), tensor.Of([]int64{1, 2, 4, 5}, 2, 2), tensor.Of([]string{"", "a\x00b"}, 1, 2), tensor.Of([]float32{}, 2, 0),
	} {
		kerneltest.Near(t, got[i], want, 0)
	}
	d.Gives(tensor.Of([]int32{29, 59}, 2, 1, 1), "RestoreV2", as(tensor.Int32), list(fixtures+"/sliced"), list("cube/rows"), list("4 5 6 0,2:4,1:5,1"))
}

func TestRestoreRefusesAsTensorFlowDoes(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for _, c := range []struct {
		code                  codes.Code
		words                 string
		prefix, names, slices *tensor.Tensor
	}{
		{codes.NotFound, "absent.index", tensor.Scalar("absent"), list("int32"), list("")},
		{codes.NotFound, `no tensor "bias"`, whole, list("bias"), list("")},
		{codes.InvalidArgument, "saved as int64", whole, list("int64"), list("")},
		{codes.InvalidArgument, "saved with shape", whole, list("int32"), list("6 -")},
		{codes.InvalidArgument, "such as", whole, list("int32"), list("2 3")},
		{codes.Internal, "doesn't fit", whole, list("int32"), list("2 3 1,2:-")},
		{codes.InvalidArgument, "one string", list(), list("int32"), list("")},
		{codes.InvalidArgument, "must be vectors", whole, tensor.Scalar("int32"), list("")},
		{codes.InvalidArgument, "must be vectors", whole, list("int32"), list("", "")},
	} {
		d.Fails(c.code, c.words, "RestoreV2", as(tensor.Int32), c.prefix, c.names, c.slices)
	}
}

func TestRestoreReportsTheFirstDamagedTensor(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(fixtures)); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "whole.data-00000-of-00001"), make([]byte, 1024), 0o600); err != nil {
		t.Fatal(err)
	}
	kerneltest.New(t, Ops()).Fails(codes.DataLoss, `"int8"`, "RestoreV2", as(tensor.Int8, tensor.Int16),
		tensor.Scalar(filepath.Join(dir, "whole")), list("int8", "int16"), list("", ""))
}

func TestAVariableKeepsWhatIsRestoredWithoutACopy(t *testing.T) {
	d := kerneltest.New(t, Ops())
	inputs, outputs := []*tensor.Tensor{whole, list("int32"), list("")}, make([]*tensor.Tensor, 1)
	_, kernel, err := d.Prepare("RestoreV2", as(tensor.Int32), inputs...)
	if err == nil {
		err = (&op.Context{Env: d.Env}).Call(kernel, inputs, outputs)
	}
	if err != nil {
		t.Fatal(err)
	}
	kept := outputs[0].Keep()
	outputs[0].Release()
	if kept != outputs[0] || !kept.Exclusive() {
		t.Error("the kept tensor is a copy, or has another reference")
	}
}

func TestRestoreInfersTheShapesOfSlices(t *testing.T) {
	slices := list("", "4 6 1,2:-")
	facts, err := kerneltest.New(t, Ops()).Infer("RestoreV2", as(tensor.Int32, tensor.Int32),
		[]*tensor.Tensor{whole, slices, slices}, op.Fact{}, op.Fact{}, op.FactOf(slices))
	if got := fmt.Sprint(facts[0].Shape, facts[1].Shape); err != nil || got != "[...] [2,6]" {
		t.Errorf("got %s and %v", got, err)
	}
}
