//go:build !amd64 || purego

package state

import "github.com/tensortroupe/troupe/graph/internal/simd"

func vectorized(_ string, _ simd.Path, plain formula[float32]) formula[float32] { return plain }
