// Package signal holds Fourier transforms, and the ops that turn a sound file into features.
package signal

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
)

// Ops returns the family's ops.
func Ops() []op.Op { return slices.Concat(fourierOps(), audioOps(), wavOps()) }
