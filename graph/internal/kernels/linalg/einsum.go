package linalg

import (
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func einsumOp() op.Op {
	return op.Op{
		Signature: "Einsum(inputs: N * T) -> (output: T) {equation: string, N: int >= 1}",
		Shape:     inferEinsum,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32: einsumKernel[float32], tensor.Float64: einsumKernel[float64],
			tensor.Int32: einsumKernel[int32], tensor.Int64: einsumKernel[int64],
			tensor.Complex64: einsumKernel[complex64], tensor.Complex128: einsumKernel[complex128],
		}),
		Cost: kernelutil.Linear, NodeCost: einsumCost,
	}
}

// planner keeps a node's latest plan, since its shapes seldom change.
type planner struct {
	equation *equation
	latest   atomic.Pointer[einsumPlan]
}

func newPlanner(n *op.Node) (*planner, error) {
	e, err := parseEquation(n.Str("equation"), len(n.InputTypes))
	return &planner{equation: e}, err
}

func (r *planner) plan(inputs []*tensor.Tensor) (*einsumPlan, error) {
	if p := r.latest.Load(); p.serves(inputs) {
		return p, nil
	}
	p, err := planEinsum(r.equation, inputs)
	if err == nil {
		r.latest.Store(p)
	}
	return p, err
}

func einsumCost(n *op.Node) kernelutil.CostFunc {
	plans, err := newPlanner(n)
	if err != nil {
		return nil
	}
	return func(inputs []*tensor.Tensor) int {
		p, err := plans.plan(inputs)
		if err != nil {
			return 0
		}
		multiplications := float64(count(p.pair.batch)) * float64(p.pair.m) * float64(p.pair.n) * float64(p.pair.k)
		return gemm.Cost(inputs[0].DType(), multiplications) + kernelutil.Linear(inputs) + min(p.shape.Size(), op.Unbounded>>16)
	}
}

func einsumKernel[T kernelutil.Number](n *op.Node) (op.Kernel, error) {
	plans, err := newPlanner(n)
	if err != nil {
		return nil, err
	}
	path, err := simd.Chosen()
	return func(c *op.Context) error {
		p, err := plans.plan(c.Inputs)
		if err != nil {
			return err
		}
		out := op.Output[T](c, 0, p.shape)
		switch {
		case p.zero:
			clear(out)
			return nil
		case p.single != nil:
			return runTransfer(c, p.single, out, tensor.MustData[T](c.Inputs[0]))
		}
		return contract(c, &p.pair, path, out)
	}, err
}

func contract[T kernelutil.Number](c *op.Context, p *contraction, path simd.Path, out []T) (err error) {
	products := count(p.batch)
	product := gemm.Product[T]{M: p.m, N: p.n, K: p.k, C: out, CStride: p.n}
	if product.A, err = matrices[T](c, &p.a, products*p.m*p.k); err != nil {
		return err
	}
	if product.B, err = matrices[T](c, &p.b, products*p.k*p.n); err != nil {
		return err
	}
	if p.unpack != nil {
		product.C = kernelutil.TempSlice[T](c, products*p.m*p.n)
	}
	if products == 1 {
		err = gemm.Multiply(c, path, product)
	} else {
		err = gemm.MultiplyBatch(c, path, product, products, func(i int) (a, b int) {
			return p.start(&p.a, i, p.m*p.k), p.start(&p.b, i, p.k*p.n)
		})
	}
	if err != nil || p.unpack == nil {
		return err
	}
	return runTransfer(c, p.unpack, out, product.C)
}

// matrices returns a factor's, which together have size elements.
func matrices[T kernelutil.Number](c *op.Context, f *factor, size int) (m gemm.Matrix[T], err error) {
	m = gemm.Matrix[T]{Data: tensor.MustData[T](c.Inputs[f.input]), Stride: f.stride, Transposed: f.transposed}
	if f.pack != nil {
		packed := kernelutil.TempSlice[T](c, size)
		m.Data, err = packed, runTransfer(c, f.pack, packed, m.Data)
	}
	return m, err
}
