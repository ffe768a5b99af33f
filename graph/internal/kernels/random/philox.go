package random

import (
	"math"
	"math/bits"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go here, and an error from the first product.
var path, _ = simd.Chosen()

// call is the arguments of a routine.
type call struct {
	philox      philox
	batch       *batch
	floats      *float32
	count, step int
}

// philox is the generator Philox4x32-10 of Salmon and others, "Parallel random numbers: as easy
// as 1, 2, 3". Each block is a cipher of a 128-bit counter, so skipping ahead costs nothing.
type philox struct {
	key       uint64
	low, high uint64 // the counter
}

type block = [4]uint32

// skipped returns the generator as it will be after so many blocks.
func (p philox) skipped(blocks uint64) philox {
	var carry uint64
	p.low, carry = bits.Add64(p.low, blocks, 0)
	p.high += carry
	return p
}

func (p *philox) next() block {
	a, b, c, d := uint32(p.low), uint32(p.low>>32), uint32(p.high), uint32(p.high>>32)
	k0, k1 := uint32(p.key), uint32(p.key>>32)
	for range 10 {
		x, y := uint64(a)*0xD2511F53, uint64(c)*0xCD9E8D57
		a, b, c, d = uint32(y>>32)^b^k0, uint32(y), uint32(x>>32)^d^k1, uint32(x)
		k0, k1 = k0+0x9E3779B9, k1+0xBB67AE85
	}
	*p = p.skipped(1)
	return block{a, b, c, d}
}

// fill sets the first so many blocks of a batch, with counters that are a step apart. It may set the rest too.
func (p philox) fill(b *batch, blocks, step int) {
	const fewest = 4
	if blocks >= fewest && p.low <= math.MaxUint64-uint64(blocks*step) { // The routine doesn't carry.
		run(path, philoxBlocks, &call{philox: p, batch: b, count: blocks, step: step})
		return
	}
	for i := range blocks {
		p.skipped(uint64(i*step)).put(b, i)
	}
}

// put sets a block of a batch to the next one.
func (p philox) put(b *batch, i int) { *(*block)(b.words[4*i:]) = p.next() }

func join(low, high uint32) uint64 { return uint64(low) | uint64(high)<<32 }
