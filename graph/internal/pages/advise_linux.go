package pages

import "syscall"

func preferHuge(address, bytes uintptr) { advise(address, bytes, syscall.MADV_HUGEPAGE) }

func discard(address, bytes uintptr) { advise(address, bytes, syscall.MADV_DONTNEED) }

func advise(address, bytes, advice uintptr) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, address, bytes, advice)
}
