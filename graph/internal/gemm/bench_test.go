package gemm

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/simd"
)

// BenchmarkMultiply runs on the path that TROUPE_SIMD allows, and on as many threads as -cpu gives.
func BenchmarkMultiply(b *testing.B) {
	path, err := simd.Chosen()
	if err != nil {
		b.Fatal(err)
	}
	value := fractions(rand.New(rand.NewPCG(1, 2)))
	matrix := func(rows, cols int, layout byte) Matrix[float32] {
		m := Matrix[float32]{Data: make([]float32, rows*cols), Stride: cols}
		if layout == 'T' {
			m.Stride, m.Transposed = rows, true
		}
		for i := range m.Data {
			m.Data[i] = value()
		}
		return m
	}
	for _, test := range []struct {
		m, n, k int
		layouts string
	}{
		{4, 4, 4, "NN"}, {32, 32, 32, "NN"}, {256, 256, 256, "NN"}, {2048, 2048, 2048, "NN"},
		{1024, 1024, 1024, "NN"}, {1024, 1024, 1024, "TN"}, {1024, 1024, 1024, "NT"},
		{1, 1024, 1024, "NN"}, {1, 1024, 1024, "NT"}, {1024, 1, 1024, "NN"}, {8, 1024, 1024, "NN"},
		{49, 2048, 512, "NN"}, {3136, 64, 256, "NN"}, {12544, 96, 16, "NN"},
	} {
		m, n, k := test.m, test.n, test.k
		b.Run(fmt.Sprintf("%dx%dx%d/%s", m, n, k, test.layouts), func(b *testing.B) {
			c := newContext(runtime.GOMAXPROCS(0))
			p := Product[float32]{
				M: m, N: n, K: k, A: matrix(m, k, test.layouts[0]), B: matrix(k, n, test.layouts[1]),
				C: make([]float32, m*n), CStride: n,
			}
			for b.Loop() {
				if err := Multiply(c, path, p); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(2*float64(m*n*k)*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
		})
	}
}
