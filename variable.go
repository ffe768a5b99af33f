package troupe

import (
	"context"
	"strconv"

	"github.com/tensortroupe/troupe/graph/tensor"
)

// Variable is a tensor that can change, on one device. It lasts until it is destroyed, or its runtime is closed.
type Variable struct {
	runtime *Runtime
	handle  *Handle
	read    Op
}

// NewVariable returns a variable on a device, or in this process if that is "".
func (rt *Runtime) NewVariable(ctx context.Context, initial *tensor.Tensor, device string) (*Variable, error) {
	value, err := rt.Put(ctx, initial, device)
	if err != nil {
		return nil, err
	}
	defer value.Release()
	name := "variable_" + strconv.FormatUint(rt.lastVariable.Add(1), 10)
	handle, err := rt.Op("VarHandleOp").On(device).
		With("dtype", initial.DType()).With("shape", tensor.PartialShape{}).With("shared_name", name).Run(ctx)
	if err != nil {
		return nil, err
	}
	v := &Variable{rt, handle, rt.Op("ReadVariableOp").With("dtype", initial.DType())}
	if err := v.Assign(ctx, value); err != nil {
		handle.Release()
		return nil, err
	}
	return v, nil
}

// Handle returns the resource handle by which ops and functions take the variable. It stays the variable's to release.
func (v *Variable) Handle() *Handle { return v.handle }

// Read returns the value that the variable has, on its device.
func (v *Variable) Read(ctx context.Context) (*Handle, error) { return v.read.Run(ctx, v.handle) }

// Assign replaces the variable's value.
func (v *Variable) Assign(ctx context.Context, value *Handle) error {
	_, err := v.runtime.Op("AssignVariableOp").Run(ctx, v.handle, value)
	return err
}

// Destroy frees the variable. Values that were read from it stay good.
func (v *Variable) Destroy(ctx context.Context) error {
	defer v.handle.Release()
	_, err := v.runtime.Op("DestroyResourceOp").Run(ctx, v.handle)
	return err
}
