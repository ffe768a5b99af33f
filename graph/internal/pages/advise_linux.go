package pages

import "syscall"

func advise(address, bytes uintptr) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, bytes, syscall.MADV_HUGEPAGE)
}
