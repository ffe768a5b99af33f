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
		own := row[step:]
		for i, left := range row[:len(own)] {
			own[i] += left
		}
	case filterAbove:
		for i := range row {
			row[i] += above[i]
		}
	case filterAverage:
		for i := range step {
			row[i] += above[i] / 2
		}
		own := row[step:]
		ups := above[step:][:len(own)]
		for i, left := range row[:len(own)] {
			own[i] += byte((uint(left) + uint(ups[i])) / 2)
		}
	case filterPaeth: // In this order the processor works on a pixel's channels side by side.
		for i := range step {
			row[i] += above[i]
		}
		own := row[step:]
		ups, corners := above[step:][:len(own)], above[:len(own)]
		for i, left := range row[:len(own)] {
			own[i] += byte(paeth(int(left), int(ups[i]), int(corners[i])))
		}
	default:
		return fmt.Errorf("a row has the unknown filter %d", filter)
	}
	return nil
}

// paeth returns the first of three neighbors that is nearest to left + above - corner.
//
// The choice is noise to a branch predictor, so it is made with conditional moves. Where 3 × corner
// lies among the sums of the other two says whether the lower of those wins, the higher, or the corner.
func paeth(left, above, corner int) int {
	low, high := min(left, above), max(left, above)
	excess, best := 3*corner-left-above, corner
	if excess >= high {
		best = low
	}
	if excess <= low {
		best = high
	}
	return best
}
