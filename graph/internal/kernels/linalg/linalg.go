// Package linalg holds the ops of linear algebra.
package linalg

import "github.com/tensortroupe/troupe/graph/op"

// Ops returns the family's ops.
func Ops() []op.Op { return append(matMulOps(), einsumOp(), solveOp()) }
