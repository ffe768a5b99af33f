package collective

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// reduction is how the members' values become one.
type reduction struct {
	name    string // such as "(Add, Div)"
	loop    kernelutil.SumLoop
	divides bool
	divide  func(t *tensor.Tensor, by, first, end int)
}

var reductions = map[tensor.DType]func(merge string) reduction{
	tensor.Float32: reductionOf[float32], tensor.Float64: reductionOf[float64],
	tensor.Int32: reductionOf[int32], tensor.Int64: reductionOf[int64],
	tensor.Float16:  func(merge string) reduction { return halfReduction(merge, tensor.F16.Float32, tensor.ToF16) },
	tensor.BFloat16: func(merge string) reduction { return halfReduction(merge, tensor.BF16.Float32, tensor.ToBF16) },
}

func newReduction(n *op.Node) (reduction, error) {
	merge, final, build := n.Str("merge_op"), n.Str("final_op"), reductions[n.Type("T")]
	if build == nil {
		return reduction{}, kernelutil.Unsupported("T", n.Type("T"))
	}
	r := build(merge)
	if merge == "Add" {
		r.loop = kernelutil.SumLoopFor(n.Type("T"), false)
	}
	r.name, r.divides = fmt.Sprintf("(%s, %s)", merge, final), final == "Div"
	return r, nil
}

func (r reduction) merge(c *op.Context, out, a, b *tensor.Tensor) error {
	return c.Parallel(out.Size(), 1, func(first, end int) { r.loop(out, a, b, first, end) })
}

func (r reduction) finish(c *op.Context, t *tensor.Tensor, members int) error {
	if !r.divides {
		return nil
	}
	return c.Parallel(t.Size(), 1, func(first, end int) { r.divide(t, members, first, end) })
}

// combine sets z from x and y by any merge but Add, whose loops are in kernelutil.
func combine[T kernelutil.Real](merge string, z, x, y []T) {
	x, y = x[:len(z)], y[:len(z)]
	switch merge {
	case "Mul":
		for i := range z {
			z[i] = x[i] * y[i]
		}
	case "Min":
		for i := range z {
			z[i] = min(x[i], y[i])
		}
	case "Max":
		for i := range z {
			z[i] = max(x[i], y[i])
		}
	}
}

func reductionOf[T kernelutil.Real](merge string) reduction {
	data := tensor.MustData[T]
	return reduction{
		loop: func(out, a, b *tensor.Tensor, first, end int) {
			combine(merge, data(out)[first:end], data(a)[first:end], data(b)[first:end])
		},
		divide: func(t *tensor.Tensor, by, first, end int) {
			values := data(t)[first:end]
			for i := range values {
				values[i] /= T(by)
			}
		},
	}
}

// halfReduction rounds after each merge, so that halves travel as halves.
func halfReduction[T tensor.F16 | tensor.BF16](merge string, widen func(T) float32, round func(float32) T) reduction {
	data := tensor.MustData[T]
	return reduction{
		loop: func(out, a, b *tensor.Tensor, first, end int) {
			z, x, y := data(out), data(a), data(b)
			for i := first; i < end; i++ {
				pair := []float32{widen(x[i]), widen(y[i])}
				combine(merge, pair[:1], pair[:1], pair[1:])
				z[i] = round(pair[0])
			}
		},
		divide: func(t *tensor.Tensor, by, first, end int) {
			values := data(t)[first:end]
			for i, value := range values {
				values[i] = round(widen(value) / float32(by))
			}
		},
	}
}
