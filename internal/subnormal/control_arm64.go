//go:build !purego

package subnormal

// flushBits is FPCR's FZ, for both operands and results.
const flushBits = 1 << 24

func control() uint32
func setControl(bits uint32)
