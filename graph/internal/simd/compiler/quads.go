package compiler

import "github.com/tensortroupe/troupe/graph/tensor"

// Like [Vec.Zip], these work across the lanes of each 16 bytes. Plain Go has only one lane, and so lacks them.

// As returns the same bits as lanes of another type.
func (x Vec) As(t tensor.DType) Vec { return x.reinterpret(t) }

// Shuffle sets each byte from the one that a pattern numbers.
func (x Vec) Shuffle(pattern [16]uint8) Vec {
	at := Mem{offset: x.f.constants.lanes(x.f.vectorSize, 1, func(i int) uint64 { return uint64(pattern[i%16]) })}
	return x.apply(opShuffle, x.f.Whole(x.typ.Size(), 1).Operand(x.typ, at))
}

// DotPairs multiplies int16s by two factors in turn, and adds each pair into an int32.
func (x Vec) DotPairs(even, odd int16) Vec {
	factors := x.f.Constant(tensor.Int32, uint64(uint16(even))|uint64(uint16(odd))<<16)
	if x.f.vectorSize == 64 { // The instruction doesn't broadcast for itself.
		factors = factors.Variable(1)
	}
	return must(x.As(tensor.Int32).try(opDotPairs, tensor.Int32, x, factors))
}

// Pack saturates int32s to int16s. Those of x come first in each 16 bytes, and then those of y.
func (x Vec) Pack(y Vec) Vec { return must(x.try(opPack, tensor.Int16, x, x.Like(y))) }
