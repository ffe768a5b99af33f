package sparse

import (
	"cmp"
	"math/cmplx"
	"slices"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func productOps() []op.Op {
	return []op.Op{{
		Signature: "SparseTensorDenseMatMul(a_indices: Tindices, a_values: T, a_shape: int64, b: T) -> (product: T) " +
			"{Tindices: int32|int64 = int64, adjoint_a: bool = false, adjoint_b: bool = false}",
		Shape: inferProduct, Cost: productCost,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32:    product(itself[float32], inVectors[float32](productFloat32)),
			tensor.Float64:    product(itself[float64], inVectors[float64](productFloat64)),
			tensor.Int32:      product(itself[int32], addMultiples[int32]),
			tensor.Complex64:  product(conjugate, addMultiples[complex64]),
			tensor.Complex128: product(cmplx.Conj, addMultiples[complex128]),
		}),
	}}
}

func itself[T any](x T) T { return x }

func conjugate(z complex64) complex64 { return complex64(cmplx.Conj(complex128(z))) }

// rowAxis returns the axis of a matrix that counts its rows once an attribute has been applied.
func rowAxis(n *op.Node, adjoint string) int {
	if n.Bool(adjoint) {
		return 1
	}
	return 0
}

// product adds, for each value of a in turn, that multiple of a row of b to a row of the output.
func product[T kernelutil.Number](conj func(T) T, add func(simd.Path, multiples[T])) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		path, err := simd.Chosen()
		ofA, ofB := rowAxis(n, "adjoint_a"), rowAxis(n, "adjoint_b")
		return func(c *op.Context) error {
			if err := cmp.Or(checkSparse(c.Inputs[0], c.Inputs[1], c.Inputs[2]), kernelutil.CheckRank(c.Inputs[3], 2, "b")); err != nil {
				return err
			}
			shapeA, shapeB := tensor.Shape(kernelutil.Ints(c.Inputs[2])), c.Inputs[3].Shape()
			if len(shapeA) != 2 || shapeA[1-ofA] != shapeB[ofB] {
				return errs.Invalid("matrices of shapes %v and %v can't be multiplied with adjoint_a = %t and adjoint_b = %t", shapeA, shapeB, ofA == 1, ofB == 1)
			}
			width, coordinates := shapeB[1-ofB], kernelutil.WideIndices(c, c.Inputs[0])
			sums := op.Output[T](c, 0, tensor.Shape{shapeA[ofA], width})
			if kernelutil.Clear(c, sums); len(sums) == 0 || c.Inputs[3].Size() == 0 {
				return nil
			}
			b := tensor.MustData[T](c.Inputs[3])
			if ofB == 1 {
				b = adjoint(c, c.Inputs[3], conj)
			}
			factors := tensor.MustData[T](c.Inputs[1])
			if ofA == 1 {
				factors = conjugates(c, factors, conj)
			}
			for first, end := range c.Chunks(len(factors), 4+width) {
				for i := first; i < end; i++ {
					if at := coordinates[2*i:][:2]; uint64(at[0]) >= uint64(shapeA[0]) || uint64(at[1]) >= uint64(shapeA[1]) {
						return errs.Invalid("index %d is %v, which is outside shape %v", i, at, shapeA)
					}
				}
				add(path, multiples[T]{sums, b, factors[first:end], coordinates[2*first+ofA:], coordinates[2*first+1-ofA:], width})
			}
			return nil
		}, err
	}
}

// multiples says to add, for each i, factors[i] times row bRows[2*i] of b to row sumRows[2*i] of sums. The rows have been checked.
type multiples[T any] struct {
	sums, b, factors []T
	sumRows, bRows   []int64
	width            int
}

func addMultiples[T kernelutil.Number](_ simd.Path, m multiples[T]) {
	for i, factor := range m.factors {
		sums := m.sums[int(m.sumRows[2*i])*m.width:][:m.width]
		for j, x := range m.b[int(m.bRows[2*i])*m.width:][:len(sums)] {
			sums[j] += factor * x
		}
	}
}

//go:generate go run ./generate

// productArgs is [multiples], for a routine.
type productArgs struct {
	sums, b, factors, sumRows, bRows unsafe.Pointer

	count, width int
}

func inVectors[T kernelutil.Float](routine int) func(simd.Path, multiples[T]) {
	return func(path simd.Path, m multiples[T]) {
		runProduct(path, routine, &productArgs{
			unsafe.Pointer(&m.sums[0]), unsafe.Pointer(&m.b[0]), unsafe.Pointer(&m.factors[0]),
			unsafe.Pointer(&m.sumRows[0]), unsafe.Pointer(&m.bRows[0]), len(m.factors), m.width,
		})
	}
}

func conjugates[T kernelutil.Number](c *op.Context, values []T, conj func(T) T) []T {
	to := kernelutil.TempSlice[T](c, len(values))
	for i, value := range values {
		c.Poll()
		to[i] = conj(value)
	}
	return to
}

func adjoint[T kernelutil.Number](c *op.Context, matrix *tensor.Tensor, conj func(T) T) []T {
	rows, columns := matrix.Shape()[0], matrix.Shape()[1]
	from, to := tensor.MustData[T](matrix), tensor.MustData[T](c.Temp(matrix.DType(), matrix.Shape()))
	for i := range rows {
		for j, x := range from[i*columns:][:columns] {
			c.Poll()
			to[j*rows+i] = conj(x)
		}
	}
	return to
}

func inferProduct(in *op.Inference) error {
	a, b := in.Inputs[2].AsShape(), in.Inputs[3].Shape
	return kernelutil.SetShapes(in, tensor.Ranked(a.Dim(rowAxis(in.Node, "adjoint_a")), b.Dim(1-rowAxis(in.Node, "adjoint_b"))))
}

// productCost can't see which side of b is the output's width, so it takes the shorter, as it is for embeddings.
func productCost(inputs []*tensor.Tensor) int {
	b := inputs[3]
	if b.Rank() != 2 {
		return 0
	}
	width, rows := slices.Min(b.Shape()), 0
	if shape := tensor.MustData[int64](inputs[2]); len(shape) == 2 { // The output's rows are along the side that b doesn't share.
		rows = int(min(shape[0], shape[1]))
		if longer := int(max(shape[0], shape[1])); !slices.Contains(b.Shape(), longer) {
			rows = longer
		}
	}
	return b.Size() + kernelutil.Product(4+width, inputs[1].Size()) + kernelutil.Product(rows, max(width, 1))
}
