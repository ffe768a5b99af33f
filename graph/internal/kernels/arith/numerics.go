package arith

import (
	"math"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func numericsChecks[T kernelutil.Float]() []kernelutil.Row {
	const args = "(tensor: T) -> (output: T) {message: string} stateful transient"
	return []kernelutil.Row{
		kernelutil.RowOf[T]("CheckNumerics"+args, op.SameShape, kernelutil.Linear, checkNumerics[T]),
		kernelutil.RowOf[T]("CheckNumericsV2"+args, op.SameShape, kernelutil.Linear, checkNumerics[T]),
	}
}

func checkNumerics[T kernelutil.Float](n *op.Node) (op.Kernel, error) {
	message := n.Str("message")
	return func(c *op.Context) error {
		x := tensor.MustData[T](c.Inputs[0])
		for first, end := range c.Chunks(len(x), 1) {
			for i, a := range x[first:end] {
				if a*0 != 0 { // It is NaN or infinite.
					return errs.Invalid("%s: the tensor holds %s, first at element %d", message, describeNonFinite(c, x[first+i:]), first+i)
				}
			}
		}
		c.SetOutput(0, c.Inputs[0])
		return nil
	}, nil
}

func describeNonFinite[T kernelutil.Float](c *op.Context, x []T) string {
	var found [3]string
	for first, end := range c.Chunks(len(x), 2) {
		for _, a := range x[first:end] {
			switch f := float64(a); {
			case math.IsInf(f, -1):
				found[0] = "-Inf"
			case math.IsInf(f, 1):
				found[1] = "+Inf"
			case math.IsNaN(f):
				found[2] = "NaN"
			}
		}
	}
	return strings.Join(slices.DeleteFunc(found[:], func(kind string) bool { return kind == "" }), " and ")
}
