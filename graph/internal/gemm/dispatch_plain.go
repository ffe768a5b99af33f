//go:build !(amd64 || arm64) || purego

package gemm

import "github.com/tensortroupe/troupe/graph/internal/simd"

func (s *strip[T]) multiply(simd.Path) { s.multiplyGo() }
