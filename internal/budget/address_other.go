//go:build !linux

package budget

import "math"

func addressRoom() uint64 { return math.MaxUint64 }
