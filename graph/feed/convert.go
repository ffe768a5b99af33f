package feed

import (
	"math"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type number interface{ integer | float32 | float64 }

// converted gives an array of real numbers the feed's type. Any other mismatch is left for the step to report.
func (f feed) converted(t *tensor.Tensor, err error) (*tensor.Tensor, error) {
	if err != nil || t.DType() == f.DType || !f.Shape.Admits(t.Shape()) {
		return t, err
	}
	convert := map[tensor.DType]func(*tensor.Tensor, tensor.DType) (*tensor.Tensor, error){
		tensor.Int8: convertFrom[int8], tensor.Int16: convertFrom[int16], tensor.Int32: convertFrom[int32], tensor.Int64: convertFrom[int64],
		tensor.Uint8: convertFrom[uint8], tensor.Uint16: convertFrom[uint16], tensor.Uint32: convertFrom[uint32], tensor.Uint64: convertFrom[uint64],
		tensor.Float32: convertFrom[float32], tensor.Float64: convertFrom[float64],
	}[t.DType()]
	if convert == nil {
		return t, nil
	}
	return convert(t, f.DType)
}

func convertFrom[S number](t *tensor.Tensor, to tensor.DType) (*tensor.Tensor, error) {
	convert := map[tensor.DType]func(*tensor.Tensor) (*tensor.Tensor, error){
		tensor.Int8: each(toInteger[S, int8]), tensor.Int16: each(toInteger[S, int16]),
		tensor.Int32: each(toInteger[S, int32]), tensor.Int64: each(toInteger[S, int64]),
		tensor.Uint8: each(toInteger[S, uint8]), tensor.Uint16: each(toInteger[S, uint16]),
		tensor.Uint32: each(toInteger[S, uint32]), tensor.Uint64: each(toInteger[S, uint64]),
		tensor.Float32: each(toFloat[S, float32]), tensor.Float64: each(toFloat[S, float64]),
		tensor.Float16: each(toHalf[S](tensor.ToF16)), tensor.BFloat16: each(toHalf[S](tensor.ToBF16)),
	}[to]
	if convert == nil {
		return t, nil
	}
	return convert(t)
}

// each converts a tensor by its elements, which must all fit.
func each[S, D tensor.Element](convert func(S) (D, bool)) func(*tensor.Tensor) (*tensor.Tensor, error) {
	return func(t *tensor.Tensor) (*tensor.Tensor, error) {
		result, err := tensor.New(tensor.DTypeOf[D](), t.Shape())
		if err != nil {
			return nil, err
		}
		converted := tensor.MustData[D](result)
		for i, element := range tensor.MustData[S](t) {
			var fits bool
			if converted[i], fits = convert(element); !fits {
				return nil, errs.Invalid("%s, %v, doesn't fit in %v", elementAt(i, t.Shape()), element, tensor.DTypeOf[D]())
			}
		}
		return result, nil
	}
}

func toInteger[S number, D integer](s S) (D, bool) { return D(s), isSame(s, D(s)) }

func toFloat[S number, D float32 | float64](s S) (D, bool) { return D(s), isNear(s, D(s)) }

func toHalf[S number, H interface{ Float32() float32 }](round func(float32) H) func(S) (H, bool) {
	return func(s S) (H, bool) {
		h := round(float32(s))
		return h, isNear(s, h.Float32())
	}
}

func isSame[S, D number](s S, d D) bool { return S(d) == s && (d < 0) == (s < 0) }

// isNear lets a float be rounded, though not to infinity. An integer must stay what it is.
func isNear[S number, D float32 | float64](s S, d D) bool {
	if isInteger := S(1)/2 == 0; isInteger {
		return isSame(s, d)
	}
	return math.IsInf(float64(d), 0) == math.IsInf(float64(s), 0)
}
