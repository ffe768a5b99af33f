package feed_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAFeedTakesTheMemoryOfItsFileAndItsTensor(t *testing.T) {
	if race.Enabled {
		t.Skip("with the race detector, package regexp keeps no buffers")
	}
	const rows = 50_000
	repeat := func(text string) string { return strings.Repeat(text, rows) }
	for _, c := range [][2]string{
		{"float32=long.csv", "a,b\n" + repeat("0.25,-1.5\n")},
		{"float32=wide.csv", repeat("0.25,") + "1\n"},
		{"float32=commas.csv[b,a]", "a;b\n" + repeat("0,25;\"1,125\"\n")},
		{"int32=whole.txt", repeat("1.000000000000000000e+00 2.0\n")},
		{"text=lines.txt", repeat("a line of text\n")},
		{"text=quoted.csv", "id,text\n" + repeat("1,\"a line, of text\"\n")},
		{"float32=long.json", `{"other": 1, "float32": [` + repeat("[0.25, -1.5],") + "[1, 2]]}"},
		{"text=text.json", "[" + repeat(`"a line of text",`) + `""]`},
		{"float32=array.npy", npyOf(t, tensor.Of(make([]float64, 4*rows)))},
	} {
		read := prepare(t, c[0], c[1])
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		value, err := read()
		runtime.ReadMemStats(&after)
		expect.OK(t, err)
		if got, want := int(after.TotalAlloc-before.TotalAlloc), len(c[1])+value.Size()*value.DType().Size(); got > want+want/4 {
			t.Errorf("%s allocated %d bytes, but its file and its tensor have %d", c[0], got, want)
		}
	}
}
