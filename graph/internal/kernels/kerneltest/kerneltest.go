// Package kerneltest runs single kernels for their tests. Beside returning the
// outputs, each call checks the rules that all kernels and shape functions must keep.
package kerneltest

import (
	"bytes"
	"io/fs"
	"math"
	"math/cmplx"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/messages/errs"
)

// DeviceName is the name of every [Device].
const DeviceName = "/job:localhost/replica:0/task:0/device:CPU:0"

// Device runs kernels one at a time, and keeps their resources between calls.
type Device struct {
	*op.Env
	t   testing.TB
	ops op.Registry
}

// allFiles reads any file, and writes none.
type allFiles struct{ files.Sandbox }

func (*allFiles) Open(path string) (fs.File, error) { return os.Open(path) }

// New returns a device with these families of ops.
func New(t testing.TB, families ...[]op.Op) *Device {
	t.Helper()
	d := &Device{t: t, Env: &op.Env{
		Device: DeviceName, Pool: new(tensor.Pool), Threads: parallel.NewPool(3), Files: new(allFiles), Resources: new(op.Resources),
	}}
	if err := d.ops.Add(slices.Concat(families...)...); err != nil {
		t.Fatal(err)
	}
	return d
}

// Prepare returns a node and its kernel, with type attributes inferred from the inputs.
func (d *Device) Prepare(name string, attrs op.Attrs, inputs ...*tensor.Tensor) (*op.Node, op.Kernel, error) {
	d.t.Helper()
	def := d.ops.Find(name)
	if def == nil || def.Cost == nil {
		d.t.Fatalf("op %s is not registered, or has no cost", name)
	}
	types := make([]tensor.DType, len(inputs))
	for i, input := range inputs {
		if err := input.Err(); err != nil {
			d.t.Fatalf("input %d: %v", i, err)
		}
		types[i] = input.DType()
	}
	attrs, err := def.InferAttrs(attrs, types)
	if err != nil {
		return nil, nil, err
	}
	node, err := def.Bind(name, attrs)
	if err != nil {
		return nil, nil, err
	}
	node.Device, node.Ops = DeviceName, &d.ops
	kernel, err := def.Kernel(&node)
	return &node, kernel, err
}

// Try runs an op and returns its outputs or its error. The test fails if the kernel
// panics, writes to a shared input, gives other bits when it may work in place, or
// contradicts its signature or its shape function.
func (d *Device) Try(name string, attrs op.Attrs, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	d.t.Helper()
	node, kernel, err := d.Prepare(name, attrs, inputs...)
	if err != nil {
		return nil, err
	}
	node.CostFunc()(inputs)
	feeds := mapTensors(inputs, (*tensor.Tensor).Clone)
	outputs, err := d.call(node, kernel, feeds)
	for i, feed := range feeds {
		if !bytes.Equal(feed.Bytes(), inputs[i].Bytes()) {
			d.t.Errorf("%s wrote to its input %d", name, i)
		}
		clear(feed.Bytes()) // Shows a kernel that holds a feed without Keep.
	}
	d.checkShapes(node, inputs, outputs)
	if err != nil || hasState(node) {
		return outputs, err
	}
	again, err := d.call(node, kernel, mapTensors(inputs, func(t *tensor.Tensor) *tensor.Tensor { return t.Clone().Keep() }))
	for i, output := range again {
		if !bytes.Equal(output.Bytes(), outputs[i].Bytes()) {
			d.t.Errorf("%s gave %v, but %v when it could work in place", name, outputs[i], output)
		}
	}
	return outputs, err
}

func hasState(n *op.Node) bool {
	return n.Def.Proto.GetIsStateful() || slices.ContainsFunc(n.InputTypes, tensor.DType.IsRef)
}

func mapTensors(tensors []*tensor.Tensor, f func(*tensor.Tensor) *tensor.Tensor) []*tensor.Tensor {
	mapped := make([]*tensor.Tensor, len(tensors))
	for i, t := range tensors {
		mapped[i] = f(t)
	}
	return mapped
}

func (d *Device) call(n *op.Node, kernel op.Kernel, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	d.t.Helper()
	outputs := make([]*tensor.Tensor, len(n.OutputTypes))
	mode := subnormal.Flush()
	err := (&op.Context{Env: d.Env}).Call(kernel, inputs, outputs)
	if mode.Restore(); err != nil {
		if strings.Contains(err.Error(), "panicked") {
			d.t.Fatalf("%s: %v", n.Name, err)
		}
		return nil, err
	}
	for _, input := range inputs {
		input.Release()
	}
	for i, want := range n.OutputTypes {
		if outputs[i] == nil || !want.IsRef() && outputs[i].DType() != want {
			d.t.Fatalf("%s: output %d is %v, but its signature says %v", n.Name, i, outputs[i], want)
		}
	}
	return mapTensors(outputs, (*tensor.Tensor).Detach), nil
}

// Run is Try for a call that must succeed.
func (d *Device) Run(name string, attrs op.Attrs, inputs ...*tensor.Tensor) []*tensor.Tensor {
	d.t.Helper()
	outputs, err := d.Try(name, attrs, inputs...)
	if err != nil {
		d.t.Fatalf("%s: %v", name, err)
	}
	return outputs
}

// Gives checks an op's first output, as [Near] does with a tolerance of 1e-5.
func (d *Device) Gives(want *tensor.Tensor, name string, attrs op.Attrs, inputs ...*tensor.Tensor) {
	d.t.Helper()
	Near(d.t, d.Run(name, attrs, inputs...)[0], want, 1e-5)
}

// Fails checks that a call fails with a code, and a message that holds some words.
func (d *Device) Fails(code codes.Code, words, name string, attrs op.Attrs, inputs ...*tensor.Tensor) {
	d.t.Helper()
	if _, err := d.Try(name, attrs, inputs...); errs.Code(err) != code || !strings.Contains(err.Error(), words) {
		d.t.Errorf("%s: got %v (%v), want %v with %q", name, errs.Code(err), err, code, words)
	}
}

// Near checks that two tensors have one type and shape, and equal elements. Floats
// may differ by tolerance × (1 + |want|), and NaN equals NaN.
func Near(t testing.TB, got, want *tensor.Tensor, tolerance float64) {
	t.Helper()
	if want.Err() != nil || got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) {
		t.Errorf("got %v, want %v", got, want)
		return
	}
	for i := range want.Size() {
		g, inexact := asComplex(got.At(i))
		w, _ := asComplex(want.At(i))
		near := inexact && (cmplx.IsNaN(g) && cmplx.IsNaN(w) || !cmplx.IsInf(w) && cmplx.Abs(g-w) <= tolerance*(1+cmplx.Abs(w)))
		if !near && !reflect.DeepEqual(got.At(i), want.At(i)) {
			t.Errorf("element %d is %v, not %v:\n got %v\nwant %v", i, got.At(i), want.At(i), got, want)
			return
		}
	}
}

func asComplex(element any) (value complex128, inexact bool) {
	switch e := element.(type) {
	case interface{ Float32() float32 }:
		return complex(float64(e.Float32()), 0), true
	case float32:
		return complex(float64(e), 0), true
	case float64:
		return complex(e, 0), true
	case complex64:
		return complex128(e), true
	case complex128:
		return e, true
	}
	return complex(math.NaN(), 0), false
}
