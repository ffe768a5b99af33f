package compiler

import (
	"fmt"
	"slices"
	"strings"
)

// constants is the read-only vectors of one assembly file.
type constants struct {
	size  int        // of the narrowest target's vector. A wider one broadcasts a repeated constant for itself
	items [][]uint64 // each is a word to repeat, or else a whole vector
}

// repeated returns the offset of a vector that has these bits in every lane of a size.
func (c *constants) repeated(bits uint64, size int) int {
	for ; size < 8; size *= 2 {
		bits = bits&(1<<(8*size)-1) | bits<<(8*size)
	}
	return c.add([]uint64{bits})
}

// lanes returns the offset of a vector of so many bytes, with the bits that lane gives for each.
func (c *constants) lanes(bytes, size int, lane func(i int) uint64) int {
	words := make([]uint64, bytes/8)
	for i := range bytes / size {
		words[i*size/8] |= lane(i) << (i * size % 8 * 8)
	}
	return c.add(words)
}

func (c *constants) add(words []uint64) (offset int) {
	for _, item := range c.items {
		if slices.Equal(item, words) {
			return offset
		}
		offset += max(8*len(item), c.size)
	}
	c.items = append(c.items, words)
	return offset
}

func (c *constants) String() string {
	if len(c.items) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("\n#define REPEAT(offset, word)")
	for at := 0; at < c.size; at += 8 {
		fmt.Fprintf(&out, " DATA constants<>+(offset+%d)(SB)/8, $word;", at)
	}
	out.WriteString("\n\n")
	offset := 0
	for _, item := range c.items {
		for i, word := range item {
			if len(item) == 1 {
				fmt.Fprintf(&out, "REPEAT(%d, 0x%016x)\n", offset, word)
			} else {
				fmt.Fprintf(&out, "DATA constants<>+%d(SB)/8, $0x%016x\n", offset+8*i, word)
			}
		}
		offset += max(8*len(item), c.size)
	}
	fmt.Fprintf(&out, "GLOBL constants<>(SB), RODATA|NOPTR, $%d\n", offset)
	return out.String()
}
