package workloads

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// handleSet keeps a round's handles, and its first error. After that error it does nothing more.
type handleSet struct {
	*troupe.Runtime
	ctx     context.Context
	handles []*troupe.Handle
	err     error
}

func (t *handleSet) keep(get func() (*troupe.Handle, error)) (h *troupe.Handle) {
	if t.err == nil {
		h, t.err = get()
		t.handles = append(t.handles, h)
	}
	return h
}

func (t *handleSet) put(value *tensor.Tensor, device string) *troupe.Handle {
	return t.keep(func() (*troupe.Handle, error) { return t.Put(t.ctx, value, device) })
}

func (t *handleSet) run(o troupe.Op, inputs ...*troupe.Handle) *troupe.Handle {
	return t.keep(func() (*troupe.Handle, error) { return o.Run(t.ctx, inputs...) })
}

func (t *handleSet) variable(first *tensor.Tensor, device string) *troupe.Handle {
	return t.keep(func() (*troupe.Handle, error) {
		v, err := t.NewVariable(t.ctx, first, device)
		if err != nil {
			return nil, err
		}
		return v.Handle(), nil
	})
}

// step runs some ops, and returns the handles of its results.
type step = func() []*troupe.Handle

// steps returns a round of the steps that each makes.
func steps(each func(*handleSet) []step) round {
	return func(trial *chaos.Trial) error {
		t := &handleSet{Runtime: trial.Runtime()}
		defer func() {
			for _, h := range t.handles {
				h.Release()
			}
		}()
		for _, run := range each(t) {
			if err := trial.Step(t.call(run)); err != nil {
				return err
			}
		}
		return nil
	}
}

func (t *handleSet) call(run step) chaos.Call {
	return func(ctx context.Context) (troupe.Tensors, error) {
		t.ctx = ctx
		handles, results := run(), troupe.Tensors{}
		t.err = cmp.Or(t.Wait(ctx), t.err) // An asynchronous op's failure is the earlier one.
		for i := 0; t.err == nil && i < len(handles); i++ {
			results[fmt.Sprint(i)], t.err = handles[i].Tensor(ctx)
		}
		return results, t.err
	}
}

// eagerOps leaves tensors and a variable on each task, and uses them from the others.
func eagerOps(c workers) (round, error) {
	return steps(func(t *handleSet) []step {
		var x, y, total *troupe.Handle
		add := func() []*troupe.Handle {
			y = t.run(t.Op("AddV2").On(c.worker(2)), x, t.run(t.Op("Square").On(c.worker(1)), y))
			t.run(t.Op("AssignAddVariableOp"), total, y)
			return []*troupe.Handle{y, t.run(t.Op("ReadVariableOp").With("dtype", tensor.Int32), total)}
		}
		return []step{func() []*troupe.Handle {
			x, total = t.put(number(2), c.worker(0)), t.variable(number(0), c.worker(1))
			y = x
			return nil
		}, add, add}
	}), nil
}

// packedFunction calls a function on a handle that packs a variable of each task: from the client, and from a worker.
func packedFunction(c workers) (round, error) {
	b := newBuilder()
	packed := b.Arg("packed", tensor.Resource)
	var reads []graph.Value
	for i := range int(c) {
		reads = append(reads, b.Op("ReadVariableOp", packed).With("dtype", tensor.Int32).On(c.worker(i)))
	}
	def, err := b.Function("Total", b.Op("AddN", reads...))
	run := steps(func(t *handleSet) []step {
		var packed *troupe.Handle
		callOn := func(device string) step {
			return func() []*troupe.Handle { return []*troupe.Handle{t.run(t.Op("Total").On(device), packed)} }
		}
		return []step{func() []*troupe.Handle {
			var variables []*troupe.Handle
			for i := range int(c) {
				variables = append(variables, t.variable(number(int32(1+i*i)), c.worker(i)))
			}
			packed = t.keep(func() (*troupe.Handle, error) { return t.Pack(variables...) })
			return nil
		}, callOn(""), callOn(c.worker(1)), callOn(c.worker(1))}
	})
	return func(t *chaos.Trial) error {
		if err := t.Runtime().AddFunctions(def); err != nil {
			return err
		}
		return cmp.Or(run(t), t.Runtime().RemoveFunction("Total"))
	}, err
}

// allReduce puts a vector on every task, and then sums them twice.
func allReduce(c workers) (round, error) {
	return steps(func(t *handleSet) []step {
		var members []*troupe.Handle
		reduce := func() []*troupe.Handle {
			if t.err == nil {
				members, t.err = t.AllReduce(t.ctx, troupe.Sum, members...)
				t.handles = append(t.handles, members...)
			}
			return members
		}
		return []step{func() []*troupe.Handle {
			for i := range int(c) {
				members = append(members, t.put(tensor.Of([]float32{1, 1 / float32(1+i)}), c.worker(i)))
			}
			return nil
		}, reduce, reduce}
	}), nil
}
