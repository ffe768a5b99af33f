package kernelutil

import (
	"fmt"
	"testing"
)

func TestExtremes(t *testing.T) {
	for want, got := range map[string]string{
		"-128 127": fmt.Sprint(Extremes[int8]()),
		"0 65535":  fmt.Sprint(Extremes[uint16]()),
		"-9223372036854775808 9223372036854775807": fmt.Sprint(Extremes[int64]()),
		"-Inf +Inf": fmt.Sprint(Extremes[float32]()),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
