package linalg

import (
	"sync"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/variant"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// itemProductOp is a MatMul whose first factor is an item of a list, as a recurrent layer's input is.
// Multiplying a row or two is bound by reading the weights, so it multiplies the next items too, and saves their
// products for the loop's next iterations. It gives MatMul's bits and errors.
func itemProductOp() op.Op {
	return op.Op{
		Signature: "_MatMulOfItem(item: float32, weights: float32, list: variant, index: int32) -> (product: float32)",
		Shape:     matMul{}.infer,
		Cost:      matMulCost,
		Kernel: func(n *op.Node) (op.Kernel, error) {
			kernel, err := newMultiplier(matMul{}, tensor.Float32, gemm.MultiplyBatch[float32])
			plain, name := kernel.Plain(), "look-ahead of "+n.Name
			return func(c *op.Context) error {
				ahead, err := op.Resource(c, tensor.Handle{Device: c.Device, Container: op.StepContainer, Name: name}, func() *lookahead { return new(lookahead) })
				if err != nil {
					return err
				}
				if served, err := ahead.serve(c, plain); served || err != nil {
					return err
				}
				return plain(c)
			}, err
		},
	}
}

// lookahead is what one node has multiplied early in one step. A list's items never change,
// and the weights can't while it holds them, so their addresses stand for their values.
type lookahead struct {
	mutex        sync.Mutex
	items        [gemm.FewRows]*tensor.Tensor
	next         int // the first of the items that has not been asked for
	count        int
	weights      *tensor.Tensor
	products     *tensor.Tensor
	mispredicted bool // the loop goes in another order or changes the weights, so it has stopped guessing
}

// serve sets the output, unless the item is better multiplied alone.
func (l *lookahead) serve(c *op.Context, multiply op.Kernel) (served bool, err error) {
	if !l.mutex.TryLock() {
		return false, nil
	}
	defer l.mutex.Unlock()
	item, weights := c.Inputs[0], c.Inputs[1]
	if l.products != nil && (item != l.items[l.next] || weights != l.weights) {
		l.drop()
		l.mispredicted = true
	}
	if l.products == nil {
		if l.mispredicted || !l.findItems(c) {
			return false, nil
		}
		if err := l.multiplyItems(c, multiply); err != nil {
			return false, err
		}
	}
	product := op.Output[float32](c, 0, tensor.Shape{item.Shape()[0], weights.Shape()[1]})
	copy(product, tensor.MustData[float32](l.products)[l.next*len(product):])
	if l.next++; l.next == l.count {
		l.drop()
	}
	return true, nil
}

// findItems reports whether several items, from the one that was given, can be one factor.
func (l *lookahead) findItems(c *op.Context) bool {
	item, weights := c.Inputs[0], c.Inputs[1]
	if item.Rank() != 2 || weights.Rank() != 2 || item.Size() == 0 || item.Shape()[1] != weights.Shape()[0] || weights.Shape()[1] < 2 {
		return false
	}
	list, listErr := variant.In[*variant.List](c.Inputs[2])
	first, indexErr := kernelutil.Int(c.Inputs[3], "index")
	if listErr != nil || indexErr != nil || first < 0 || first >= list.Len() || list.At(first) != item {
		return false
	}
	limit := min(gemm.FewRows/item.Shape()[0], list.Len()-first)
	for l.next, l.count = 0, 0; l.count < limit; l.count++ {
		later := list.At(first + l.count)
		if later == nil || !later.Shape().Equal(item.Shape()) {
			break
		}
		l.items[l.count] = later
	}
	return l.count > 1
}

func (l *lookahead) multiplyItems(c *op.Context, multiply op.Kernel) error {
	item, weights := c.Inputs[0], c.Inputs[1]
	stack := c.Temp(tensor.Float32, tensor.Shape{l.count * item.Shape()[0], item.Shape()[1]})
	for i, later := range l.items[:l.count] {
		tensor.Copy(stack, i*item.Size(), later, 0, item.Size())
	}
	inner, tensors := op.Context{Env: c.Env}, []*tensor.Tensor{stack, weights, nil}
	if err := inner.Call(multiply, tensors[:2], tensors[2:]); err != nil {
		return err
	}
	weights.Retain(1)
	l.weights, l.products = weights, tensors[2]
	return nil
}

func (l *lookahead) drop() {
	l.weights.Release()
	l.products.Release()
	l.weights, l.products = nil, nil
}
