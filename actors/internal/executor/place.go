package executor

import "encoding/binary"

// Place is an iteration of a frame. The same loop has the same places on every
// task, and they are the ones that TensorFlow puts in its rendezvous keys.
// Outside loops it is zero.
type Place struct{ Frame, Iteration uint64 }

// enter returns the number of the frame that a loop gets when it is entered here.
func (p Place) enter(nameHash uint64) uint64 { return mix(p.Frame, mix(p.Iteration, nameHash)) }

func mix(a, b uint64) uint64 { return a ^ (b + 0x9e3779b97f4a7800 + a<<10 + a>>4) }

// hashFrameName is MurmurHash64A with TensorFlow's seed.
func hashFrameName(name string) uint64 {
	const seed, multiplier, shift = 0xDECAFCAFFE, 0xc6a4a7935bd1e995, 47
	hash, rest := seed^uint64(len(name))*multiplier, []byte(name)
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(rest) > 0 {
		var tail [8]byte
		copy(tail[:], rest)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
