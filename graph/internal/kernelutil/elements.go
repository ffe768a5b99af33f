package kernelutil

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/op"
)

// elementRoom is more than a number takes, with the brackets and spaces after it.
const elementRoom = 64

// AppendElement appends an element as TensorFlow's summary of a tensor shows it, within the budget.
func AppendElement(c *op.Context, to []byte, element any) []byte {
	to = Grow(c, to, elementRoom)
	switch e := element.(type) {
	case string:
		return appendEscaped(c, to, e)
	case bool:
		if e {
			return append(to, '1')
		}
		return append(to, '0')
	case interface{ Float32() float32 }:
		return appendExactly(to, float64(e.Float32()), 32, 6, 9)
	case float32:
		return appendExactly(to, float64(e), 32, 6, 9)
	case float64:
		return appendExactly(to, e, 64, 15, 17)
	}
	return fmt.Append(to, element)
}

// appendExactly writes a float with few digits if they read back the same, and otherwise with enough.
func appendExactly(to []byte, f float64, bits, few, enough int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(to, strings.ToLower(strings.TrimPrefix(fmt.Sprint(f), "+"))...)
	}
	short := strconv.FormatFloat(f, 'g', few, 64)
	if back, _ := strconv.ParseFloat(short, bits); back == f {
		return append(to, short...)
	}
	return strconv.AppendFloat(to, f, 'g', enough, 64)
}

// appendEscaped escapes as C does, but leaves the bytes of UTF-8 alone.
func appendEscaped(c *op.Context, to []byte, text string) []byte {
	for at := range len(text) {
		c.Poll()
		to = Grow(c, to, elementRoom)
		b := text[at]
		if i := strings.IndexByte("\n\r\t\"'\\", b); i >= 0 {
			to = append(to, '\\', `nrt"'\`[i])
		} else if b < ' ' || b == 0x7F {
			to = append(to, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
		} else {
			to = append(to, b)
		}
	}
	return to
}
