package jpeg

import "github.com/tensortroupe/troupe/graph/internal/simd"

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go.
var path, _ = simd.Chosen()

// blockGroup is the most blocks that a routine transforms at once.
const blockGroup = 4

// rowSlack is how many bytes the routines may write after a row of a plane.
const rowSlack = 16

// blockArgs are those of an inverse DCT of some whole groups of blocks.
type blockArgs struct {
	out                 *uint8
	blocks, multipliers *block
	count, stride       int
	spare               [8][64]byte
}

// minRow is the fewest samples that a routine on rows takes.
const minRow = 32

// rowArgs are those of a routine on so many samples of each input. Nothing checks their bounds.
type rowArgs struct {
	out      *uint8
	in       [3]*uint8
	count    int
	rounding [2]int16
}

// startPixels has a routine make the first RGB pixels of a row, and returns how many.
func startPixels(routine int, out, a, b, c []uint8) int {
	count := len(a) - 2 // The routine writes a little past its last pixel.
	if path == simd.Go || count < minRow {
		return 0
	}
	_, _, _ = out[3*len(a)-1], b[count], c[count]
	runRow(path, routine, &rowArgs{out: &out[0], in: [...]*uint8{&a[0], &b[0], &c[0]}, count: count})
	return count
}
