package png

import "fmt"

// A row's filter says what was subtracted from each byte.
const (
	filterNone = iota
	filterLeft
	filterAbove
	filterAverage
	filterPaeth
)

// unfilter restores a row, whose pixels are step bytes apart.
func unfilter(filter byte, row, above []byte, step int) error {
	above = above[:len(row)]
	switch filter {
	case filterNone:
	case filterLeft:
		for i := step; i < len(row); i++ {
			row[i] += row[i-step]
		}
	case filterAbove:
		for i := range row {
			row[i] += above[i]
		}
	case filterAverage:
		for first := range step {
			for i, left := first, 0; i < len(row); i += step {
				row[i] += byte((left + int(above[i])) / 2)
				left = int(row[i])
			}
		}
	case filterPaeth:
		for first := range step {
			for i, left, corner := first, 0, 0; i < len(row); i += step {
				row[i] += byte(paeth(left, int(above[i]), corner))
				left, corner = int(row[i]), int(above[i])
			}
		}
	default:
		return fmt.Errorf("a row has the unknown filter %d", filter)
	}
	return nil
}

// paeth returns the first of three neighbors that is nearest to left + above - corner.
func paeth(left, above, corner int) int {
	abs := func(x int) int { return max(x, -x) }
	best, distance := left, abs(above-corner)
	if d := abs(left - corner); d < distance {
		best, distance = above, d
	}
	if abs(left+above-2*corner) < distance {
		best = corner
	}
	return best
}
