package simd

import (
	"strings"
	"testing"
)

func TestTheVariableOnlyNarrowsThePath(t *testing.T) {
	for _, test := range []struct {
		widest Path
		limit  string
		want   Path
	}{
		{AVX512, "", AVX512}, {AVX512, "avx512", AVX512}, {AVX512, "avx2", AVX2},
		{AVX2, "go", Go}, {AVX2, "avx512", AVX2}, {Go, "avx2", Go},
	} {
		if got, err := choose(test.widest, test.limit); got != test.want || err != nil {
			t.Errorf("%v limited to %q gives %v, %v; want %v", test.widest, test.limit, got, err, test.want)
		}
	}
}

func TestAnUnknownPathIsRefusedWithTheChoices(t *testing.T) {
	if _, err := choose(AVX2, "sse"); err == nil || !strings.Contains(err.Error(), "avx512") {
		t.Errorf("got %v", err)
	}
}
