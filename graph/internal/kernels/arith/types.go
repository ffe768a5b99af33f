package arith

import "github.com/tensortroupe/troupe/graph/tensor"

// typeSet has a bit for each type.
type typeSet uint64

const (
	signedIntegers   typeSet = 1<<tensor.Int8 | 1<<tensor.Int16 | 1<<tensor.Int32 | 1<<tensor.Int64
	unsignedIntegers typeSet = 1<<tensor.Uint8 | 1<<tensor.Uint16 | 1<<tensor.Uint32 | 1<<tensor.Uint64
	halves           typeSet = 1<<tensor.Float16 | 1<<tensor.BFloat16
	complexes        typeSet = 1<<tensor.Complex64 | 1<<tensor.Complex128
	bools            typeSet = 1 << tensor.Bool
	texts            typeSet = 1 << tensor.String
	variants         typeSet = 1 << tensor.Variant

	integers = signedIntegers | unsignedIntegers
	floats   = halves | 1<<tensor.Float32 | 1<<tensor.Float64
	reals    = integers | floats
	inexact  = floats | complexes
	numbers  = reals | complexes
	anyType  = numbers | bools | texts | variants | 1<<tensor.Resource
)

func (s typeSet) has(dtype tensor.DType) bool { return dtype >= 0 && s>>dtype&1 == 1 }
