package png

import "testing"

func TestPaethIsThePredictorOfTheStandard(t *testing.T) {
	for i := range 1 << 24 {
		left, above, corner := i>>16, i>>8&255, i&255
		distance := func(x int) int { return max(left+above-corner-x, x-left-above+corner) }
		want := left
		if distance(above) < distance(want) {
			want = above
		}
		if distance(corner) < distance(want) {
			want = corner
		}
		if got := paeth(left, above, corner); got != want {
			t.Fatalf("paeth(%d, %d, %d) = %d, want %d", left, above, corner, got, want)
		}
	}
}
