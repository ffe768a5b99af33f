package sparse

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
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
			tensor.Float32: product(itself[float32]), tensor.Float64: product(itself[float64]),
			tensor.Int32:     product(itself[int32]),
			tensor.Complex64: product(conjugate), tensor.Complex128: product(cmplx.Conj),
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
func product[T kernelutil.Number](conj func(T) T) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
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
			for i, factor := range tensor.MustData[T](c.Inputs[1]) {
				at := coordinates[2*i:][:2]
				if uint64(at[0]) >= uint64(shapeA[0]) || uint64(at[1]) >= uint64(shapeA[1]) {
					return errs.Invalid("index %d is %v, which is outside shape %v", i, at, shapeA)
				}
				c.Poll()
				if ofA == 1 {
					factor = conj(factor)
				}
				addMultiple(sums[int(at[ofA])*width:][:width], b[int(at[1-ofA])*width:], factor)
			}
			return nil
		}, nil
	}
}

func addMultiple[T kernelutil.Number](sums, row []T, factor T) {
	for j, x := range row[:len(sums)] {
		sums[j] += factor * x
	}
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
