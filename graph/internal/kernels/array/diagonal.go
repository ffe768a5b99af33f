package array

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// diagonalOps read, write or keep the diagonals of matrices.
func diagonalOps() []op.Op {
	const (
		alignAttr = " {align: LEFT_RIGHT|RIGHT_LEFT|LEFT_LEFT|RIGHT_RIGHT = RIGHT_LEFT}"
		diag      = "(diagonal: T, k: int32, num_rows: int32, num_cols: int32, padding_value: T) -> (output: T)"
		part      = "(input: T, k: int32, padding_value: T) -> (diagonal: T)"
		set       = "(input: T, diagonal: T, k: int32) -> (output: T)"
	)
	ops := []op.Op{{
		Signature: "Diag(diagonal: T) -> (output: T)",
		Shape:     inferDiag, Kernel: kernelutil.Plain(tensorDiag),
		Cost: func(inputs []*tensor.Tensor) int {
			return rowsCost(inputs[0].Size(), inputs[0].Size(), inputs[0].DType())
		},
	}, {
		Signature: "DiagPart(input: T) -> (diagonal: T)",
		Shape:     inferDiagPart, Kernel: kernelutil.Plain(tensorDiagPart), Cost: copiesInputs,
	}, {
		Signature: "MatrixBandPart(input: T, num_lower: Tindex, num_upper: Tindex) -> (band: T) {Tindex: int32|int64 = int64}",
		Shape:     op.SameShape, Kernel: kernelutil.Plain(bandPart), Cost: kernelutil.Linear,
	}}
	return slices.Concat(ops,
		kernelutil.Versions(op.Op{Shape: inferMatrixDiag, Kernel: aligned(matrixDiag), Cost: matrixDiagCost},
			"MatrixDiag(diagonal: T) -> (output: T)", "MatrixDiagV2"+diag, "MatrixDiagV3"+diag+alignAttr),
		kernelutil.Versions(op.Op{Shape: inferMatrixDiagPart, Kernel: aligned(matrixDiagPart), Cost: copiesInputs},
			"MatrixDiagPart(input: T) -> (diagonal: T)", "MatrixDiagPartV2"+part, "MatrixDiagPartV3"+part+alignAttr),
		kernelutil.Versions(op.Op{Shape: op.SameShape, Kernel: aligned(matrixSetDiag), Cost: copiesInputs},
			"MatrixSetDiag(input: T, diagonal: T) -> (output: T)", "MatrixSetDiagV2"+set, "MatrixSetDiagV3"+set+alignAttr))
}

func aligned(kernel func(*op.Context, alignment) error) kernelutil.Factory {
	return func(n *op.Node) (op.Kernel, error) {
		align := alignmentOf(n)
		return func(c *op.Context) error { return kernel(c, align) }, nil
	}
}

// outputPadding fills the output with the last input, or with zeros if the op has only one.
func outputPadding(c *op.Context, shape tensor.Shape) (*tensor.Tensor, error) {
	value := c.Inputs[len(c.Inputs)-1]
	if len(c.Inputs) == 1 {
		return outputZeros(c, value.DType(), shape), nil
	}
	if err := checkSingle(value, "padding_value"); err != nil {
		return nil, err
	}
	output := c.NewOutput(0, value.DType(), shape)
	return output, setAll(c, output, value)
}

// readMatrixDiag returns the band that the inputs of MatrixDiag describe, and the shape of its output.
func readMatrixDiag(room []int, inputs []*tensor.Tensor) (band, tensor.Shape, error) {
	b, err := bandAt(inputs, 1)
	b.rows, b.columns = -1, -1
	if err == nil && len(inputs) > 1 {
		b.rows, err = kernelutil.Int(inputs[2], "num_rows")
	}
	if err == nil && len(inputs) > 1 {
		b.columns, err = kernelutil.Int(inputs[3], "num_cols")
	}
	if err != nil {
		return b, nil, err
	}
	shape, err := b.around(room, inputs[0].Shape())
	return b, shape, err
}

func matrixDiag(c *op.Context, align alignment) error {
	b, shape, err := readMatrixDiag(newDims(), c.Inputs)
	if err != nil {
		return err
	}
	output, err := outputPadding(c, shape)
	if err != nil {
		return err
	}
	return b.write(c, output, c.Inputs[0], align)
}

func inferMatrixDiag(in *op.Inference) error {
	b, ok := knownBandAt(in.Inputs, 1)
	if !ok || !in.Inputs[0].Shape.HasRank {
		return nil
	}
	dims := slices.Clone(in.Inputs[0].Shape.Dims)
	b.rows, b.columns = -1, -1
	if len(in.Inputs) > 1 && len(dims) > 0 {
		rows, knowRows := in.Inputs[2].Int()
		columns, knowColumns := in.Inputs[3].Int()
		if knowRows && knowColumns {
			b.rows, b.columns = rows, columns
		} else {
			dims[len(dims)-1] = tensor.Unknown // Their length no longer tells the sides.
		}
	}
	shape, err := b.around(nil, dims)
	return setShape(in, shape, err)
}

func matrixDiagCost(inputs []*tensor.Tensor) int {
	_, shape, err := readMatrixDiag(newDims(), inputs)
	if err != nil || shape.Check() != nil {
		return 0
	}
	return copyCost(shape.Size(), inputs[0].DType())
}

func matrixDiagPart(c *op.Context, align alignment) error {
	b, shape, err := bandWithin(newDims(), c.Inputs, 1)
	if err != nil {
		return err
	}
	output, err := outputPadding(c, shape)
	if err != nil {
		return err
	}
	return b.read(c, output, c.Inputs[0], align)
}

func inferMatrixDiagPart(in *op.Inference) error {
	b, ok := knownBandAt(in.Inputs, 1)
	if !ok || !in.Inputs[0].Shape.HasRank {
		return nil
	}
	shape, err := b.within(nil, in.Inputs[0].Shape.Dims)
	return setShape(in, shape, err)
}

func matrixSetDiag(c *op.Context, align alignment) error {
	input, packed := c.Inputs[0], c.Inputs[1]
	b, shape, err := bandWithin(newDims(), c.Inputs, 2)
	if err != nil {
		return err
	}
	if !shape.Equal(packed.Shape()) {
		return errs.Invalid("the diagonals of matrices of shape %v must have shape %s, but have %v", input.Shape(), shape.String(), packed.Shape())
	}
	return b.write(c, outputCopy(c, input), packed, align)
}

func bandPart(c *op.Context) error {
	input := c.Inputs[0]
	var b band
	if _, err := b.within(newDims(), input.Shape()); err != nil {
		return err
	}
	below, errBelow := bandWidth(c.Inputs[1], b.rows, "num_lower")
	above, errAbove := bandWidth(c.Inputs[2], b.columns, "num_upper")
	if err := cmp.Or(errBelow, errAbove); err != nil {
		return err
	}
	output := outputZeros(c, input.DType(), input.Shape())
	if output.Size() == 0 {
		return nil
	}
	rows, columns := b.rows, b.columns
	return c.Parallel(input.Size()/columns, lookupCost+copyCost(columns, input.DType()), func(first, end int) {
		for i := first; i < end; i++ {
			row := i % rows
			left, right := min(max(row-below, 0), columns), min(row+above+1, columns)
			tensor.Copy(output, i*columns+left, input, i*columns+left, right-left)
		}
	})
}

// bandWidth returns how many diagonals to keep on one side, where a negative number means all.
func bandWidth(t *tensor.Tensor, all int, what string) (int, error) {
	width, err := kernelutil.Int(t, what)
	switch {
	case width > all:
		return 0, errs.Invalid("%s is %d, but the matrix has a side of %d", what, width, all)
	case width < 0:
		return all, nil
	}
	return width, err
}

func tensorDiag(c *op.Context) error {
	diagonal := c.Inputs[0]
	dims, size := diagonal.Shape(), diagonal.Size()
	if len(dims) == 0 {
		return errs.Invalid("the diagonal must have at least one axis, but is a scalar")
	}
	output := outputZeros(c, diagonal.DType(), append(append(newDims(), dims...), dims...))
	return move{axes: []stride{{size, 1, size + 1}}}.run(c, output, diagonal)
}

func inferDiag(in *op.Inference) error {
	if diagonal := in.Inputs[0].Shape; diagonal.HasRank {
		return setShape(in, slices.Repeat(diagonal.Dims, 2), nil)
	}
	return nil
}

func tensorDiagPart(c *op.Context) error {
	shape, err := halved(newDims(), c.Inputs[0].Shape())
	if err != nil {
		return err
	}
	return move{axes: []stride{{count: shape.Size(), from: shape.Size() + 1}}}.output(c, shape, c.Inputs[0])
}

// halved returns the shape that dims repeat.
func halved(room, dims []int) (tensor.Shape, error) {
	half := len(dims) / 2
	twice := half > 0 && len(dims)%2 == 0
	for i, size := range dims[:half] {
		both, ok := mergeSizes(size, dims[half+i])
		room, twice = append(room, both), twice && ok
	}
	if !twice {
		return nil, errs.Invalid("the input's shape must have the form [D1,...,Dk,D1,...,Dk], but is %s", tensor.Ranked(dims...).String())
	}
	return room, nil
}

func inferDiagPart(in *op.Inference) error {
	if !in.Inputs[0].Shape.HasRank {
		return nil
	}
	shape, err := halved(nil, in.Inputs[0].Shape.Dims)
	return setShape(in, shape, err)
}
