package linalg

import (
	"cmp"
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
			tensor.Float32: einsumKernel(gemm.MultiplyBatch[float32]), tensor.Float64: einsumKernel(gemm.MultiplyBatch[float64]),
			tensor.Int32: einsumKernel(gemm.MultiplyBatch[int32]), tensor.Int64: einsumKernel(gemm.MultiplyBatch[int64]),
			tensor.Complex64: einsumKernel(multiplyComplex[complex64, float32]), tensor.Complex128: einsumKernel(multiplyComplex[complex128, float64]),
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
	e, err := equationOf(n)
	return &planner{equation: e}, err
}

func (r *planner) plan(inputs []*tensor.Tensor) (*einsumPlan, error) {
	shapes := [2][]int{inputs[0].Shape(), inputs[len(r.equation.inputs)-1].Shape()}
	return r.planFor(shapes[:len(r.equation.inputs)]...)
}

func (r *planner) planFor(inputs ...[]int) (*einsumPlan, error) {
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

func einsumKernel[T kernelutil.Number](batch batchFunc[T]) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		kernel, err := newEinsum(n, batch)
		return kernel.Plain(), err
	}
}

type einsum[T kernelutil.Number] struct {
	*planner
	batch batchFunc[T]
	path  simd.Path
	cache gemm.Cache
}

func newEinsum[T kernelutil.Number](n *op.Node, batch batchFunc[T]) (gemm.Kernel, error) {
	plans, err := newPlanner(n)
	path, badPath := simd.Chosen()
	return (&einsum[T]{planner: plans, batch: batch, path: path}).run, cmp.Or(err, badPath)
}

func (e *einsum[T]) run(c *op.Context, epilogue gemm.Planner) error {
	p, err := e.plan(c.Inputs)
	if err != nil {
		return err
	}
	output := c.NewOutput(0, tensor.DTypeOf[T](), p.shape)
	switch {
	case p.zero:
		kernelutil.Clear(c, output.Bytes())
		return nil
	case p.single != nil:
		return runTransfer(c, p.single, tensor.MustData[T](output), tensor.MustData[T](c.Inputs[0]))
	}
	return e.contract(c, &p.pair, output, epilogue)
}

func (e *einsum[T]) contract(c *op.Context, p *contraction, output *tensor.Tensor, epilogue gemm.Planner) (err error) {
	products, out := count(p.batch), tensor.MustData[T](output)
	product := gemm.Product[T]{M: p.m, N: p.n, K: p.k, C: out, CStride: p.c.stride}
	if product.A, err = matrices[T](c, &p.a, c.Inputs[p.a.input], products*p.m*p.k); err != nil {
		return err
	}
	if product.B, err = matrices[T](c, &p.b, c.Inputs[p.b.input], products*p.k*p.n); err != nil {
		return err
	}
	if p.c.pack != nil {
		product.C = kernelutil.TempSlice[T](c, products*p.m*p.n)
	} else if products == 1 {
		product.Epilogue = epilogue.For(c, output, p.n)
	}
	if products == 1 {
		if p.b.pack == nil {
			product.Cache, product.Weights = &e.cache, c.Inputs[p.b.input]
		}
		err = e.batch(c, e.path, product, 1, nil)
	} else {
		product.Results = func(i int) int { return p.start(&p.c, i, p.m*p.n) }
		err = e.batch(c, e.path, product, products, func(i int) (a, b int) { return p.start(&p.a, i, p.m*p.k), p.start(&p.b, i, p.k*p.n) })
	}
	if err != nil || p.c.pack == nil {
		return err
	}
	return runTransfer(c, p.c.pack, out, product.C)
}

// matrices returns a factor's, which together have size elements.
func matrices[T kernelutil.Number](c *op.Context, f *factor, input *tensor.Tensor, size int) (m gemm.Matrix[T], err error) {
	m = gemm.Matrix[T]{Data: tensor.MustData[T](input), Stride: f.stride, Transposed: f.transposed}
	if f.pack != nil {
		packed := kernelutil.TempSlice[T](c, size)
		m.Data, err = packed, runTransfer(c, f.pack, packed, m.Data)
	}
	return m, err
}
