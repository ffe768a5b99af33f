package kernelutil

import "encoding/binary"

// Hash64 is the hash that TensorFlow gives a string: MurmurHash64A, with its seed.
func Hash64(text string) uint64 {
	const seed, multiplier, shift = 0xDECAFCAFFE, 0xC6A4A7935BD1E995, 47
	h := seed ^ uint64(len(text))*multiplier
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64([]byte(text[:8])) * multiplier
		h = (h ^ (word^word>>shift)*multiplier) * multiplier
	}
	if text != "" {
		var tail [8]byte
		copy(tail[:], text)
		h = (h ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	h = (h ^ h>>shift) * multiplier
	return h ^ h>>shift
}
