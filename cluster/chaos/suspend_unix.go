//go:build unix

package chaos

import (
	"os"
	"syscall"
)

func suspend(p *os.Process, isFrozen bool) error {
	if isFrozen {
		return p.Signal(syscall.SIGSTOP)
	}
	return p.Signal(syscall.SIGCONT)
}
