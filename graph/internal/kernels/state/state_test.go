package state

import (
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/race"
)

var ofFloats = op.With("dtype", tensor.Float32)

func floats(values ...float32) *tensor.Tensor { return tensor.Of(values) }

func handle(d *kerneltest.Device, container, name string) *tensor.Tensor {
	return d.Run("VarHandleOp", op.With("dtype", tensor.Float32, "shape", tensor.PartialShape{}, "container", container, "shared_name", name))[0]
}

// caller prepares a node once, and returns a function that runs it as the runtime would.
func caller(t *testing.T, d *kerneltest.Device, name string, attrs op.Attrs, inputs ...*tensor.Tensor) func() []*tensor.Tensor {
	t.Helper()
	n, kernel, err := d.Prepare(name, attrs, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	c, outputs := &op.Context{Env: d.Env}, make([]*tensor.Tensor, len(n.OutputTypes))
	return func() []*tensor.Tensor {
		clear(outputs)
		if err := c.Call(kernel, inputs, outputs); err != nil {
			t.Error(err)
		}
		return outputs
	}
}

func TestNamesChooseTheVariable(t *testing.T) {
	d := kerneltest.New(t, Ops())
	for _, name := range []string{"w", "", anonymous} {
		d.Run("AssignVariableOp", nil, handle(d, "", name), floats(1))
	}
	for names, want := range map[[2]string]bool{
		{"", "w"}: true, {"localhost", "w"}: true, {"", "VarHandleOp"}: true, // That is the node's name.
		{"other", "w"}: false, {"", "v"}: false, {"", anonymous}: false,
	} {
		d.Gives(tensor.Scalar(want), "VarIsInitializedOp", nil, handle(d, names[0], names[1]))
	}
}

func TestUpdatesOfEachKindOfNumber(t *testing.T) {
	f16 := func(f float32) *tensor.Tensor { return tensor.Scalar(tensor.ToF16(f)) }
	for _, test := range [][4]*tensor.Tensor{ // the start, plus, minus and the result
		{floats(1, 2), floats(10, 20), floats(4, 1), floats(7, 21)},
		{floats(), floats(), floats(), floats()},
		{tensor.Scalar[uint8](250), tensor.Scalar[uint8](10), tensor.Scalar[uint8](1), tensor.Scalar[uint8](3)},
		{tensor.Scalar(1i), tensor.Scalar(2 + 0i), tensor.Scalar(3i), tensor.Scalar(2 - 2i)},
		{f16(1), f16(2), f16(0.5), f16(2.5)},
	} {
		d := kerneltest.New(t, Ops())
		w := handle(d, "", "w")
		for i, name := range []string{"AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"} {
			d.Run(name, nil, w, test[i])
		}
		d.Gives(test[3], "ReadVariableOp", op.With("dtype", test[3].DType()), w)
	}
}

func TestResourceErrors(t *testing.T) {
	d := kerneltest.New(t, Ops())
	w, ints := handle(d, "", "w"), tensor.Of([]int32{1})
	d.Fails(codes.FailedPrecondition, `"w"`, "ReadVariableOp", ofFloats, w)
	d.Fails(codes.NotFound, `"w"`, "AssignAddVariableOp", nil, w, floats(1))
	d.Run("AssignVariableOp", op.With("validate_shape", true), w, floats(1))
	d.Fails(codes.InvalidArgument, "not int32", "ReadVariableOp", op.With("dtype", tensor.Int32), w)
	d.Fails(codes.InvalidArgument, "not int32", "AssignVariableOp", nil, w, ints)
	d.Fails(codes.InvalidArgument, "not int32", "AssignSubVariableOp", nil, w, ints)
	d.Fails(codes.InvalidArgument, "shape [2]", "AssignVariableOp", op.With("validate_shape", true), w, floats(1, 2))
	d.Fails(codes.InvalidArgument, "shape [2]", "AssignAddVariableOp", nil, w, floats(1, 2))
	d.Fails(codes.InvalidArgument, "no kernel", "AssignAddVariableOp", nil, w, tensor.Scalar("a"))
	d.Fails(codes.InvalidArgument, "no handle", "ReadVariableOp", ofFloats, tensor.Of([]tensor.Handle{}))
	d.Gives(floats(1), "ReadVariableOp", ofFloats, w)
}

func TestUpdatesCopyOnlyAValueThatIsHeld(t *testing.T) {
	d := kerneltest.New(t, Ops())
	w, constant := handle(d, "", "w"), floats(1).Freeze()
	read, add := caller(t, d, "ReadVariableOp", ofFloats, w), caller(t, d, "AssignAddVariableOp", nil, w, constant)
	caller(t, d, "AssignVariableOp", nil, w, constant)()
	add()
	held := read()[0]
	add()
	kerneltest.Near(t, constant, floats(1), 0)
	kerneltest.Near(t, held, floats(2), 0)

	released := read()[0]
	memory := &released.Bytes()[0]
	released.Release()
	add()
	if &read()[0].Bytes()[0] != memory {
		t.Error("a value with no reader was copied")
	}
	kerneltest.Near(t, read()[0], floats(4), 0)
	if allocations := testing.AllocsPerRun(10, func() { add(); read()[0].Release() }); allocations > 0 && !race.Enabled {
		t.Errorf("an update and a read took %v allocations", allocations)
	}
}

func TestAnAbortDoesNotTearAnUpdate(t *testing.T) {
	d := kerneltest.New(t, Ops())
	filled := func(value float32) *tensor.Tensor {
		return floats(slices.Repeat([]float32{value}, 3*op.ChunkCost+5)...)
	}
	w := handle(d, "", "w")
	caller(t, d, "AssignVariableOp", nil, w, filled(1).Freeze())()
	d.Aborted.Store(true)
	d.Run("AssignAddVariableOp", nil, w, filled(2))
	d.Gives(filled(3), "ReadVariableOp", ofFloats, w)
}

func TestAnAbortUndoesAnUpdateThatNamesRowsOverAndOver(t *testing.T) {
	const width, repeats = 1 << 10, 1 << 12
	d := kerneltest.New(t, Ops())
	filled := func(value float32) *tensor.Tensor { return tensor.Of(slices.Repeat([]float32{value}, width), 1, width) }
	w, rows, one := handle(d, "", "w"), tensor.Of(make([]int32, repeats)), tensor.Scalar[float32](1)
	d.Run("AssignVariableOp", nil, w, filled(1))
	d.Aborted.Store(true)
	d.Fails(codes.Unknown, "aborted", "ResourceScatterAdd", nil, w, rows, one)
	d.Aborted.Store(false)
	d.Run("ResourceScatterAdd", nil, w, rows, one)
	d.Gives(filled(1+repeats), "ReadVariableOp", ofFloats, w)
}

func TestConcurrentUpdatesAllCount(t *testing.T) {
	d := kerneltest.New(t, Ops())
	w := handle(d, "", "w")
	d.Run("AssignVariableOp", nil, w, floats(0, 0))
	var callers sync.WaitGroup
	for range 4 {
		read, add := caller(t, d, "ReadVariableOp", ofFloats, w), caller(t, d, "AssignAddVariableOp", nil, w, floats(1, 1))
		callers.Go(func() {
			for range 250 {
				add()
				value := read()[0]
				if pair := tensor.MustData[float32](value); pair[0] != pair[1] {
					t.Errorf("read half an update: %v", pair)
				}
				value.Release()
			}
		})
	}
	callers.Wait()
	d.Gives(floats(1000, 1000), "ReadVariableOp", ofFloats, w)
}

func TestUpdatesOfSeveralVariablesDoNotDeadlock(t *testing.T) {
	env := kerneltest.New(t).Env
	a, b := &op.Variable{Value: floats(0).Keep()}, &op.Variable{Value: floats(0).Keep()}
	transfer := func() error { //nolint:unparam // It has the type that update takes.
		tensor.MustData[float32](a.Value)[0]--
		tensor.MustData[float32](b.Value)[0]++
		return nil
	}
	var callers sync.WaitGroup
	for _, variables := range [][]*op.Variable{{a, b}, {b, a}, {a, b, a}} {
		callers.Go(func() {
			for range 1000 {
				if err := update(&op.Context{Env: env}, tensor.Float32, transfer, variables...); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	kerneltest.Near(t, b.Value, floats(3000), 0)
}

func TestReferenceVariables(t *testing.T) {
	d := kerneltest.New(t, Ops())
	variable := caller(t, d, "VariableV2", op.With("dtype", tensor.Float32, "shape", tensor.Shape{2}))
	checked, unchecked := op.With("T", tensor.Float32), op.With("T", tensor.Float32, "validate_shape", false)
	assigned := op.Referent(d.Run("Assign", checked, variable()[0], floats(1, 2))[0])
	kerneltest.Near(t, assigned.Value, floats(1, 2), 0)
	d.Fails(codes.InvalidArgument, "shape [1]", "Assign", checked, variable()[0], floats(3))
	d.Fails(codes.InvalidArgument, "refer to a variable", "Assign", checked, floats(1), floats(3))
	d.Run("Assign", unchecked, variable()[0], floats(3))
	kerneltest.Near(t, assigned.Value, floats(3), 0)

	d.Resources.Clear()
	if value := op.Referent(variable()[0]).Value; value != nil {
		t.Errorf("%v outlived its device's resources", value)
	}
}

func TestAHandleCarriesItsVariablesShape(t *testing.T) {
	d := kerneltest.New(t, Ops())
	handles, err := d.Infer("VarHandleOp", op.With("dtype", tensor.Float32, "shape", tensor.Ranked(-1, 3)), nil)
	if err != nil {
		t.Fatal(err)
	}
	values, err := d.Infer("ReadVariableOp", ofFloats, []*tensor.Tensor{handle(d, "", "w")}, handles...)
	if err != nil || values[0].Shape.String() != "[?,3]" {
		t.Errorf("got %v, %v", values, err)
	}
}
