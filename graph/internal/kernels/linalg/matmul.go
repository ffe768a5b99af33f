package linalg

import (
	"cmp"
	"math/cmplx"

	"github.com/tensortroupe/troupe/graph/internal/formula"
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/internal/vector"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// batching is what an op makes of the axes before its matrices.
type batching int

const (
	noBatch batching = iota
	equalBatches
	broadcastBatches
)

func matMulOps() []op.Op {
	const batchAttrs = " {adj_x: bool = false, adj_y: bool = false, grad_x: bool = false, grad_y: bool = false}"
	return []op.Op{
		noBatch.op("MatMul(a: T, b: T) -> (product: T) "+
			"{transpose_a: bool = false, transpose_b: bool = false, grad_a: bool = false, grad_b: bool = false}", "T"),
		equalBatches.op("BatchMatMul(x: T, y: T) -> (output: T)"+batchAttrs, "T"),
		broadcastBatches.op("BatchMatMulV2(x: T, y: T) -> (output: T)"+batchAttrs, "T"),
		broadcastBatches.op("BatchMatMulV3(x: Ta, y: Tb) -> (output: Tout)"+batchAttrs, "Tout"),
		itemProductOp(),
	}
}

func (b batching) op(signature, typeAttr string) op.Op {
	single, whole := matMulKernel(b, gemm.MultiplyBatch[float32]), matMulKernel(b, gemm.MultiplyBatch[int32])
	typed := kernelutil.ByType(typeAttr, kernelutil.Factories{
		tensor.Float32: single, tensor.Float16: single, tensor.BFloat16: single, tensor.Float64: matMulKernel(b, gemm.MultiplyBatch[float64]),
		tensor.Int16: whole, tensor.Int32: whole, tensor.Int64: matMulKernel(b, gemm.MultiplyBatch[int64]),
		tensor.Complex64: matMulKernel(b, multiplyComplex[complex64, float32]), tensor.Complex128: matMulKernel(b, multiplyComplex[complex128, float64]),
	})
	return op.Op{
		Signature: signature,
		Shape:     func(in *op.Inference) error { return b.read(in.Node).infer(in) },
		Kernel: func(n *op.Node) (op.Kernel, error) {
			x, y, out := n.InputTypes[0], n.InputTypes[1], n.OutputTypes[0]
			isWidened := n.Bool(Widens) && x == tensor.Float32 && out == x && CanWiden(y)
			if (x != out || y != out) && !isWidened && (!isByte(x) || !isByte(y) || out != tensor.Int32) {
				return nil, errs.Invalid("there is no kernel for %v × %v = %v: the types must be equal, or bytes that give int32", x, y, out)
			}
			return typed(n)
		},
		Cost: matMulCost,
	}
}

// Widens is the attribute of a BatchMatMulV3 that stands for a float32 product and a Cast of its weights.
const Widens = "_widens"

// CanWiden reports whether weights of a type can be cast to float32 as they are packed.
func CanWiden(dtype tensor.DType) bool {
	return dtype == tensor.Float16 || dtype == tensor.BFloat16 || isByte(dtype)
}

func isByte(dtype tensor.DType) bool { return dtype == tensor.Int8 || dtype == tensor.Uint8 }

// matMul is a node's attributes.
type matMul struct {
	batching     batching
	flipX, flipY bool // transpose, and in a batch op conjugate too
	unread       bool
}

func (b batching) read(n *op.Node) matMul {
	if b == noBatch {
		return matMul{b, n.Bool("transpose_a"), n.Bool("transpose_b"), n.Bool(gemm.Unread)}
	}
	return matMul{b, n.Bool("adj_x"), n.Bool("adj_y"), false}
}

func (m matMul) infer(in *op.Inference) error {
	x, y := in.Inputs[0].Shape, in.Inputs[1].Shape
	rank := max(len(x.Dims), len(y.Dims), 2)
	switch {
	case x.HasRank && y.HasRank:
	case m.batching == broadcastBatches, m.batching == equalBatches && !x.HasRank && !y.HasRank:
		return nil
	default:
		if !x.HasRank {
			x = tensor.OfRank(rank)
		}
		if !y.HasRank {
			y = tensor.OfRank(rank)
		}
	}
	dims, _, err := m.appendShape(nil, x.Dims, y.Dims)
	return cmp.Or(err, kernelutil.SetShapes(in, tensor.Ranked(dims...)))
}

// appendShape appends the product's shape, and returns how many terms each element has.
// Any size may be unknown.
func (m matMul) appendShape(shape, x, y []int) (_ []int, terms int, err error) {
	refuse := func(why string) ([]int, int, error) {
		return nil, 0, errs.Invalid("can't multiply shapes %s and %s: %s", tensor.Ranked(x...).String(), tensor.Ranked(y...).String(), why)
	}
	switch {
	case m.batching == noBatch && (len(x) != 2 || len(y) != 2):
		return refuse("both must have rank 2")
	case len(x) < 2 || len(y) < 2:
		return refuse("both must have rank 2 or more")
	case m.batching == equalBatches && len(x) != len(y):
		return refuse("their ranks differ")
	}
	for fromEnd := max(len(x), len(y)); fromEnd > 2; fromEnd-- {
		size, ok := m.batching.join(kernelutil.SizeFromEnd(x, fromEnd), kernelutil.SizeFromEnd(y, fromEnd))
		if !ok {
			return refuse("their batch sizes differ")
		}
		shape = append(shape, size)
	}
	rows, xTerms := matrixSizes(x, m.flipX)
	yTerms, cols := matrixSizes(y, m.flipY)
	if terms, ok := equalBatches.join(xTerms, yTerms); ok {
		return append(shape, rows, cols), terms, nil
	}
	return refuse("their inner sizes differ")
}

// join returns the size that two operands' sizes give, if they go together.
func (b batching) join(x, y int) (int, bool) {
	switch {
	case b == broadcastBatches && x == 1:
		return y, true
	case b == broadcastBatches && y == 1:
		return x, true
	}
	return max(x, y), x == y || x == tensor.Unknown || y == tensor.Unknown
}

func matrixSizes(shape []int, flip bool) (rows, cols int) {
	if flip {
		return kernelutil.SizeFromEnd(shape, 1), kernelutil.SizeFromEnd(shape, 2)
	}
	return kernelutil.SizeFromEnd(shape, 2), kernelutil.SizeFromEnd(shape, 1)
}

func matMulKernel[T kernelutil.Number](b batching, batch batchFunc[T]) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		kernel, err := newMultiplier(b.read(n), n.OutputTypes[0], batch)
		return kernel.Plain(), err
	}
}

// Product returns the kernel of a float32 MatMul, BatchMatMul or Einsum of two inputs.
func Product(n *op.Node) (gemm.Kernel, error) {
	name := n.Def.Proto.GetName()
	if name == "Einsum" {
		return newEinsum(n, gemm.MultiplyBatch[float32])
	}
	b := map[string]batching{"BatchMatMul": equalBatches, "BatchMatMulV2": broadcastBatches, "BatchMatMulV3": broadcastBatches}[name]
	return newMultiplier(b.read(n), tensor.Float32, gemm.MultiplyBatch[float32])
}

// multiplier computes in T, which may be wider than its inputs and its output.
type multiplier[T kernelutil.Number] struct {
	matMul
	dtype tensor.DType // of the output
	batch batchFunc[T]
	path  simd.Path
	cache gemm.Cache
}

func newMultiplier[T kernelutil.Number](m matMul, output tensor.DType, batch batchFunc[T]) (gemm.Kernel, error) {
	path, err := simd.Chosen()
	return (&multiplier[T]{matMul: m, dtype: output, batch: batch, path: path}).run, err
}

func (m *multiplier[T]) run(c *op.Context, plan gemm.Planner) error {
	var room [6]int
	shape, terms, err := m.appendShape(room[:0], c.Inputs[0].Shape(), c.Inputs[1].Shape())
	if err != nil {
		return err
	}
	if m.unread {
		terms = 0
	}
	output := c.NewOutput(0, m.dtype, shape)
	if m.dtype == tensor.DTypeOf[T]() {
		return m.multiply(c, output, terms, plan)
	}
	wide := c.Temp(tensor.DTypeOf[T](), shape)
	if err := m.multiply(c, wide, terms, nil); err != nil {
		return err
	}
	return cast(c, output, wide)
}

func (m *multiplier[T]) multiply(c *op.Context, output *tensor.Tensor, terms int, plan gemm.Planner) (err error) {
	x, y, shape := c.Inputs[0].Shape(), c.Inputs[1].Shape(), output.Shape()
	batch, cols := shape[:len(shape)-2], shape[len(shape)-1]
	p, count := gemm.Product[T]{M: shape[len(shape)-2], N: cols, K: terms, C: tensor.MustData[T](output), CStride: cols}, batch.Size()
	if p.A, err = m.operand(c, c.Inputs[0], m.flipX); err != nil {
		return err
	}
	isOne := count == 1 || !m.flipX && y[:len(y)-2].Size() == 1 // Matrices that share B stack into one.
	if weights := c.Inputs[1]; isOne && weights.DType() != output.DType() {
		p.B, p.Narrow = gemm.Matrix[T]{Stride: y[len(y)-1], Transposed: m.flipY}, weights
	} else if p.B, err = m.operand(c, weights, m.flipY); err != nil {
		return err
	}
	if isOne {
		p.M *= count
		p.Epilogue, p.Cache, p.Weights = plan.For(c, output, cols), &m.cache, c.Inputs[1]
		return m.batch(c, m.path, p, 1, nil)
	}
	xSize, ySize, xBatch, yBatch := p.M*p.K, p.K*p.N, x[:len(x)-2], y[:len(y)-2]
	if xBatch.Size() == count && yBatch.Size() == count {
		return m.batch(c, m.path, p, count, func(i int) (a, b int) { return i * xSize, i * ySize })
	}
	return m.batch(c, m.path, p, count, func(i int) (a, b int) {
		return kernelutil.BroadcastSource(i, batch, xBatch) * xSize, kernelutil.BroadcastSource(i, batch, yBatch) * ySize
	})
}

// operand returns an input's matrices, widened or conjugated if they must be.
func (m *multiplier[T]) operand(c *op.Context, t *tensor.Tensor, flip bool) (_ gemm.Matrix[T], err error) {
	switch given, dtype := t, t.DType(); {
	case dtype != tensor.DTypeOf[T]():
		t = c.Temp(tensor.DTypeOf[T](), t.Shape())
		err = cast(c, t, given)
	case dtype == tensor.Complex64 && flip && m.batching != noBatch:
		t = conjugated[complex64](c, t)
	case dtype == tensor.Complex128 && flip && m.batching != noBatch:
		t = conjugated[complex128](c, t)
	}
	return gemm.Matrix[T]{Data: tensor.MustData[T](t), Stride: kernelutil.SizeFromEnd(t.Shape(), 1), Transposed: flip}, err
}

func cast(c *op.Context, to, from *tensor.Tensor) error {
	return formula.Map(c, vector.FindCast(from.DType(), to.DType()), to, from)
}

func conjugated[T kernelutil.Complex](c *op.Context, t *tensor.Tensor) *tensor.Tensor {
	result := c.Temp(t.DType(), t.Shape())
	to, from := tensor.MustData[T](result), tensor.MustData[T](t)
	for first, end := range c.Chunks(len(from), 1) {
		for i, value := range from[first:end] {
			to[first+i] = T(cmplx.Conj(complex128(value)))
		}
	}
	return result
}

// matMulCost can't see the attributes, so it takes the costliest way in which the matrices fit.
func matMulCost(inputs []*tensor.Tensor) int {
	x, y := inputs[0].Shape(), inputs[1].Shape()
	xRows, xCols := matrixSizes(x, false)
	yRows, yCols := matrixSizes(y, false)
	const storeTerms = 8 // Storing an element takes about as long as so many of its terms.
	ifEqual := func(terms, yTerms, rows, cols int) float64 {
		if terms != yTerms {
			return 0
		}
		return float64(rows) * float64(cols) * float64(terms+storeTerms)
	}
	multiplications := ifEqual(xCols, yRows, xRows, yCols)
	for _, flipped := range [...]float64{ifEqual(xRows, yRows, xCols, yCols), ifEqual(xCols, yCols, xRows, yRows), ifEqual(xRows, yCols, xCols, yRows)} {
		if flipped > multiplications {
			multiplications = flipped
		}
	}
	for fromEnd := max(len(x), len(y)); fromEnd > 2; fromEnd-- {
		multiplications *= float64(max(kernelutil.SizeFromEnd(x, fromEnd), kernelutil.SizeFromEnd(y, fromEnd)))
	}
	const readPerNanosecond = 8
	return gemm.Cost(inputs[0].DType(), multiplications) + kernelutil.Linear(inputs)/readPerNanosecond
}
