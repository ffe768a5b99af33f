package simd

import (
	"strings"
	"testing"
)

func TestTheVariableOnlyNarrowsThePath(t *testing.T) {
	for _, test := range []struct {
		supported []Path
		limit     string
		want      Path
	}{
		{[]Path{Go, AVX2, AVX512}, "", AVX512}, {[]Path{Go, AVX2, AVX512}, "avx512", AVX512}, {[]Path{Go, AVX2, AVX512}, "avx2", AVX2},
		{[]Path{Go, AVX2}, "go", Go}, {[]Path{Go, AVX2}, "avx512", AVX2}, {[]Path{Go}, "avx2", Go},
		{[]Path{Go, AVX2}, "neon", Go}, {[]Path{Go, NEON}, "avx2", NEON},
	} {
		if got, err := choose(test.supported, test.limit); got != test.want || err != nil {
			t.Errorf("%v limited to %q gives %v, %v; want %v", test.supported, test.limit, got, err, test.want)
		}
	}
}

func TestAnUnknownPathIsRefusedWithTheChoices(t *testing.T) {
	if _, err := choose(Supported(), "sse"); err == nil || !strings.Contains(err.Error(), "avx512") {
		t.Errorf("got %v", err)
	}
}
