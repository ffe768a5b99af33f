package compile_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// flattenCall inlines a call of the first function.
func flattenCall(t *testing.T, functions ...*tfpb.FunctionDef) (*graph.Graph, error) {
	t.Helper()
	b := graph.NewBuilder(ops, functions...)
	call(b, functions[0].GetSignature().GetName(), b.Op("Floats")).Named("y")
	return compile.Flatten(t.Context(), imported(t, defOf(t, b)), compile.Request{Fetches: []string{"y"}})
}

// caller returns a function that only calls another.
func caller(t *testing.T, name, callee string) *tfpb.FunctionDef {
	t.Helper()
	b := graph.NewBuilder(ops)
	return function(t, b, name, call(b, callee, b.Arg("x", tensor.Float32)))
}

// nested returns so many functions. Each calls the next, and the last negates.
func nested(t *testing.T, depth int) (functions []*tfpb.FunctionDef) {
	t.Helper()
	for i := 1; i < depth; i++ {
		functions = append(functions, caller(t, fmt.Sprint("f", i), fmt.Sprint("f", i+1)))
	}
	b := graph.NewBuilder(ops)
	return append(functions, function(t, b, fmt.Sprint("f", depth), b.Op("Neg", b.Arg("x", tensor.Float32))))
}

func TestCallsNestUpToALimit(t *testing.T) {
	g, err := flattenCall(t, nested(t, 100)...)
	expect.OK(t, err)
	expect.Equal(t, "calls left", len(withOp(g, "PartitionedCall")), 0)
	expect.Equal(t, "copies of the innermost body", len(withOp(g, "Neg")), 1)
	_, err = flattenCall(t, nested(t, 101)...)
	expect.Error(t, err, codes.ResourceExhausted, "limit of 100")
}

func TestRecursionIsRefused(t *testing.T) {
	_, err := flattenCall(t, caller(t, "f", "f"))
	expect.Error(t, err, codes.Unimplemented, `"f" calls itself`)
	_, err = flattenCall(t, caller(t, "f", "g"), caller(t, "g", "f"))
	expect.Error(t, err, codes.Unimplemented, `"f" calls itself`)
}

func TestACallMustFitItsFunction(t *testing.T) {
	_, err := flattenCall(t, caller(t, "f", "gone"))
	expect.Error(t, err, codes.NotFound, `no function "gone"`, `has "f"`)

	b := graph.NewBuilder(ops)
	_, err = flattenCall(t, function(t, b, "f", b.Arg("x", tensor.Int32)))
	expect.Error(t, err, codes.InvalidArgument, `node "y"`, "takes [int32], but is given [float32]")

	b = graph.NewBuilder(ops)
	x := b.Arg("x", tensor.Float32)
	_, err = flattenCall(t, function(t, b, "f", x, x))
	expect.Error(t, err, codes.InvalidArgument, "returns [float32 float32], but [float32] are needed")
}

func TestInliningKeepsEffectsAndDropsUnusedWork(t *testing.T) {
	b := graph.NewBuilder(ops)
	x := b.Arg("x", tensor.Float32)
	b.Op("Effect")
	b.Op("Neg", x)
	f := function(t, b, "f", x)
	for _, style := range []string{"with control outputs", "without them, as old functions are"} {
		g, err := flattenCall(t, f)
		expect.OK(t, err)
		expect.Equal(t, "effects "+style, len(withOp(g, "Effect")), 1)
		expect.Equal(t, "unused nodes "+style, len(withOp(g, "Neg")), 0)
		f.ControlRet, f.Signature.ControlOutput = nil, nil
	}
}

func TestABodyRunsOnItsCallersDeviceUnlessItAsksForAnother(t *testing.T) {
	f := graph.NewBuilder(ops)
	unplaced := f.Op("Neg", f.Arg("x", tensor.Float32)).Named("unplaced")
	partly := f.Op("Neg", unplaced).Named("partly").On("/cpu:1")
	b := graph.NewBuilder(ops, function(t, f, "f", f.Op("Neg", partly).Named("elsewhere").On("/task:2")))
	call(b, "f", b.Op("Floats")).Named("y").On("/job:worker/task:1")
	devices := devicesOf(compiled(t, compilerOf(t, b, compile.Options{}), targets("y")))
	for name, want := range map[string]string{"y/unplaced": cpu(1, 0), "y/partly": cpu(1, 1), "y/elsewhere": cpu(2, 0)} {
		expect.Equal(t, name, devices[name], want)
	}
}
