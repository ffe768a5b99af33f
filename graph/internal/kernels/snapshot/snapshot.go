// Package snapshot holds the ops with which a supervised run saves, restores and
// checks a device's resources. They never appear in a user's graph.
//
// A device's state is a vector of variants, one for each resource. That form is
// part of the checkpoint's format: see docs/recovery.md.
package snapshot

import (
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/random"
	"github.com/tensortroupe/troupe/graph/internal/kernels/table"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Ops returns the family's ops.
func Ops() []op.Op {
	return []op.Op{
		{Signature: "_SaveState() -> (state: variant) stateful", Kernel: kernelutil.Plain(save)},
		{Signature: "_RestoreState(term: uint64, state: variant) -> () stateful", Kernel: kernelutil.Plain(restore)},
		{Signature: "_CheckState(term: uint64) -> () stateful", Kernel: kernelutil.Plain(check), Cost: kernelutil.Free},
	}
}

// kind is a type of resource that a checkpoint can hold.
type kind struct {
	name     string
	snapshot func(resource any) []*tensor.Tensor // nil for a resource of another kind
	restore  func(c *op.Context, name string, parts []*tensor.Tensor) (any, error)
}

var kinds = []kind{
	{"variable", snapshotVariable, restoreVariable},
	{"random", random.Snapshot, random.Restore},
	{"table", table.Snapshot, table.Restore},
}

// The records that are not resources.
const (
	namesKind = "names" // how many anonymous resources have been made
	lossKind  = "loss"  // why a resource that is missing may have been lost
)

func snapshotVariable(resource any) []*tensor.Tensor {
	v, ok := resource.(*op.Variable)
	if !ok {
		return nil
	}
	value, err := v.Read()
	if err != nil {
		return []*tensor.Tensor{} // One that was never assigned is as good as absent.
	}
	return []*tensor.Tensor{value.Detach()}
}

func restoreVariable(_ *op.Context, name string, parts []*tensor.Tensor) (any, error) {
	return &op.Variable{Name: name, Value: parts[0]}, nil // It is frozen, so an update replaces it.
}

func save(c *op.Context) error {
	contents := c.Resources.Contents()
	records := []tensor.Box{record(namesKind, op.Entry{}, tensor.Scalar(contents.Unique))}
	if contents.Loss != nil {
		records = append(records, record(lossKind, op.Entry{}, tensor.Scalar(errs.From(contents.Loss).Message)))
	}
	for _, entry := range contents.Entries {
		c.Poll()
		if entry.Container == fenceContainer {
			continue
		}
		name, parts := snapshot(entry.Resource)
		if parts == nil {
			return errs.New(codes.Unimplemented,
				"resource %q is a %T, which a checkpoint can't hold: it holds variables, tables and the counters of random ops", entry.Name, entry.Resource)
		}
		if len(parts) > 0 {
			records = append(records, record(name, entry, parts...))
		}
	}
	c.SetOutput(0, tensor.Of(records).Freeze())
	return nil
}

func snapshot(resource any) (kindName string, parts []*tensor.Tensor) {
	for _, k := range kinds {
		if parts := k.snapshot(resource); parts != nil {
			return k.name, parts
		}
	}
	return "", nil
}

func record(kindName string, entry op.Entry, parts ...*tensor.Tensor) tensor.Box {
	tensors := append([]*tensor.Tensor{tensor.Of([]string{entry.Container, entry.Name})}, parts...)
	for _, t := range tensors {
		t.Freeze()
	}
	return tensor.Box{Value: &tensor.Encoded{Type: kindName, Tensors: tensors}}
}

func restore(c *op.Context) error {
	var contents op.Contents
	for i, box := range tensor.MustData[tensor.Box](c.Inputs[1]) {
		c.Poll()
		if err := restoreRecord(c, &contents, box); err != nil {
			return errs.New(codes.DataLoss, "record %d of the checkpoint can't be used: %w", i, err)
		}
	}
	return startTerm(c, contents)
}

func restoreRecord(c *op.Context, contents *op.Contents, box tensor.Box) (err error) {
	if box.Value == nil {
		return errs.Invalid("the record is empty")
	}
	r := box.Value.Encode()
	if len(r.Tensors) < 2 || r.Tensors[0].DType() != tensor.String || r.Tensors[0].Size() != 2 {
		return errs.Invalid("the record lacks a name or a value")
	}
	switch r.Type {
	case namesKind:
		contents.Unique, err = kernelutil.Scalar[uint64](r.Tensors[1], "the count of names")
		return err
	case lossKind:
		cause, err := kernelutil.Scalar[string](r.Tensors[1], "the cause of a loss")
		contents.Loss = errs.New(codes.FailedPrecondition, "%s", cause)
		return err
	}
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == r.Type })
	if i < 0 {
		return errs.Invalid("the record is of an unknown kind, %q", r.Type)
	}
	names := tensor.MustData[string](r.Tensors[0])
	resource, err := kinds[i].restore(c, names[1], r.Tensors[1:])
	if err != nil {
		return fmt.Errorf("%s %q: %w", r.Type, names[1], err)
	}
	contents.Entries = append(contents.Entries, op.Entry{Container: names[0], Name: names[1], Resource: resource})
	return nil
}
