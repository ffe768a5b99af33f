//go:build generator

package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// magnitudes emits magnitudeBitsGo for pixels of at least four vectors.
func (t target) magnitudes() {
	function("magnitudes"+t.name, "func(from *float32, pixels, cols int) (least, greatest uint32)")
	free := vectors{spec: t.register}
	zero, greatest, terms := free.takeZeros(1)[0], free.takeZeros(1)[0], free.take(4)
	filled := func(bits uint32) reg.Register {
		vector, value := free.take(1)[0], asm.GP32()
		asm.MOVL(operand.U32(bits), value)
		asm.VMOVD(value, resized(vector, reg.S128))
		asm.VPBROADCASTD(resized(vector, reg.S128), vector)
		return vector
	}
	unsigned, one, least := filled(math.MaxInt32), filled(math.Float32bits(1)), filled(math.MaxUint32)
	largest, spare := free.take(1)[0], terms[0]
	// measure sets a vector to the largest of the four that lie at a place.
	measure := func(place operand.Mem, result reg.Register) {
		for i, term := range terms {
			asm.VPAND(place.Offset(i*t.vectorSize()), unsigned, term)
		}
		asm.VPMAXUD(terms[0], terms[1], terms[0])
		asm.VPMAXUD(terms[2], terms[3], terms[2])
		asm.VPMAXUD(terms[0], terms[2], result)
	}
	end, pixelSize, cols, span := argument("from"), stride("cols"), argument("cols"), len(terms)*t.lanes()
	asm.DECQ(cols)
	t.countDown(argument("pixels"), 1, func() {
		from := copyOf(end)
		asm.ADDQ(pixelSize, end)
		measure(at(end).Offset(-span*floatSize), largest) // The last channels may overlap the rest.
		t.countDown(copyOf(cols), span, func() {
			measure(at(from), spare)
			asm.VPMAXUD(spare, largest, largest)
			asm.ADDQ(constant(span*floatSize), from)
		})
		asm.VPERM2I128(operand.U8(1), largest, largest, spare)
		asm.VPMAXUD(spare, largest, largest)
		for _, swap := range []uint8{0b01_00_11_10, 0b10_11_00_01} {
			asm.VPSHUFD(operand.U8(swap), largest, spare)
			asm.VPMAXUD(spare, largest, largest)
		}
		asm.VPMAXUD(largest, greatest, greatest)
		asm.VPCMPEQD(zero, largest, spare)
		asm.VPAND(one, spare, spare)
		asm.VPOR(spare, largest, largest)
		asm.VPMINUD(largest, least, least)
	})
	for i, vector := range []reg.Register{least, greatest} {
		bits := asm.GP32()
		asm.VMOVD(resized(vector, reg.S128), bits)
		asm.Store(bits, asm.ReturnIndex(i))
	}
	leave()
}
