// Package random holds the ops that draw random numbers. Given the same seeds they
// draw the same numbers as TensorFlow, on any number of threads.
package random

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
)

// Ops returns the family's ops.
func Ops() []op.Op { return slices.Concat(fillOps(), gammaOps(), choiceOps(), stateOps()) }
