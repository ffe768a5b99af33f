package budget

import (
	"fmt"
	"math"
	"os"
	"syscall"
)

// addressRoom returns how much more the process may map, under ulimit -v and ulimit -d.
func addressRoom() uint64 {
	var total, data, other uint64 // in pages
	if text, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(text), &total, &other, &other, &other, &other, &data)
	}
	return min(roomUnder(syscall.RLIMIT_AS, total), roomUnder(syscall.RLIMIT_DATA, data))
}

func roomUnder(resource int, pages uint64) uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(resource, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur - min(limit.Cur, pages*uint64(os.Getpagesize()))
}
