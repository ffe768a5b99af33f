//go:build !(amd64 || arm64) || purego

package subnormal

const flushBits = 0

func control() uint32   { return 0 }
func setControl(uint32) {}
