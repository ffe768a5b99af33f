//go:build !purego

package subnormal

// flushBits are MXCSR's FTZ, for results, and DAZ, for operands.
const flushBits = 1<<15 | 1<<6

func control() uint32
func setControl(bits uint32)
