package troupe

import (
	"context"
	"maps"
	"strconv"

	"github.com/tensortroupe/troupe/actors/eager"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Handle is a tensor on a device, which may be on another task and may not have been computed yet.
type Handle = eager.Handle

// WithAsync makes eager ops return as soon as they are queued. An op's error is then
// carried by its outputs and all that depends on them, and returned by [Runtime.Wait].
func WithAsync() Option {
	return runtimeOption(func(s *settings) { s.eager.Async = true })
}

// WithExplicitCopies makes it an error for an eager op's input to be on another device. By default it is copied.
func WithExplicitCopies() Option {
	return runtimeOption(func(s *settings) { s.eager.Explicit = true })
}

// WithoutMirrors makes a handle's tensor cross to a task each time that it is needed
// there. By default the first copy stays for as long as the handle does.
func WithoutMirrors() Option {
	return runtimeOption(func(s *settings) { s.eager.NoMirrors = true })
}

// Put returns a handle to a copy of t on a device, or in this process if that is "".
func (rt *Runtime) Put(ctx context.Context, t *tensor.Tensor, device string) (*Handle, error) {
	return rt.eager.Put(ctx, t, device)
}

// Pack returns one handle that stands for several resources, each on its own device.
// An op that takes it, alone or in a function, gets the one on the device where it runs.
func (rt *Runtime) Pack(handles ...*Handle) (*Handle, error) { return rt.eager.Pack(handles...) }

// Wait waits until no eager op is unfinished, and returns the first error of any since the
// last Wait. If ctx ends first it cancels them all, so that their devices are free again.
func (rt *Runtime) Wait(ctx context.Context) error { return rt.eager.Wait(ctx) }

// AddFunctions adds functions, which [Runtime.Op] can then call by name.
func (rt *Runtime) AddFunctions(functions ...*tfpb.FunctionDef) error {
	return rt.eager.AddFunctions(functions...)
}

// RemoveFunction removes a function. Calls that have been made still run.
func (rt *Runtime) RemoveFunction(name string) error { return rt.eager.RemoveFunction(name) }

// Op is an op or a function, ready to run eagerly. Its methods return changed copies, so it can be shared and reused.
type Op struct {
	eager *eager.Client
	op    eager.Op
}

// Op returns the op or the function of this name. Its type attributes are inferred from its inputs.
func (rt *Runtime) Op(name string) Op { return Op{rt.eager, eager.Op{Name: name}} }

// On says where the op runs, unless it takes a resource: then it runs beside that.
// By default it runs where its first input is, or else in this process.
//
// For a function, it is where the nodes that ask for no device go, and that task coordinates the call.
func (o Op) On(device string) Op {
	o.op.Device = device
	return o
}

// With sets an attribute to any value that [op.Attr] takes.
func (o Op) With(attr string, value any) Op {
	attrs := op.Attrs{attr: nil}
	maps.Copy(attrs, o.op.Attrs)
	attrs[attr], o.op.Attrs = op.Attr(value), attrs
	return o
}

// Run runs the op and returns its first output, or nil if it has none.
func (o Op) Run(ctx context.Context, inputs ...*Handle) (*Handle, error) {
	outputs, err := o.RunAll(ctx, inputs...)
	if len(outputs) == 0 {
		return nil, err
	}
	for _, unwanted := range outputs[1:] {
		unwanted.Release()
	}
	return outputs[0], nil
}

// RunAll runs the op and returns all its outputs.
func (o Op) RunAll(ctx context.Context, inputs ...*Handle) ([]*Handle, error) {
	if o.eager == nil {
		return nil, errs.Invalid("the Op is a zero value: get one from Runtime.Op")
	}
	return o.eager.Run(ctx, o.op, inputs...)
}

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
