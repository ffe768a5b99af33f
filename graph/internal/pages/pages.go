// Package pages tells the operating system how parts of Go's heap will be used.
package pages

import (
	"os"
	"runtime"
	"unsafe"
)

const (
	hugeSize = 2 << 20
	// For less than this, a page that is mostly other objects' would waste too much.
	minAdvisedBytes = hugeSize / 4
)

// PreferHuge says that some of Go's heap is about to be filled, and will be used often. With huge pages,
// kernels seldom wait for an address to be translated, and new memory takes one fault in place of 512.
func PreferHuge(memory unsafe.Pointer, bytes int) {
	if bytes >= minAdvisedBytes {
		// Whole pages keep the process's mappings few. Go maps its heap in multiples of them.
		first, end := uintptr(memory)&^(hugeSize-1), (uintptr(memory)+uintptr(bytes)+hugeSize-1)&^(hugeSize-1)
		preferHuge(first, end-first)
	}
}

// Discard gives back the whole pages of an object that has no pointers. It can still be used, but its contents are lost.
func Discard(memory unsafe.Pointer, bytes int) {
	mask := uintptr(os.Getpagesize() - 1)
	if first, end := (uintptr(memory)+mask)&^mask, (uintptr(memory)+uintptr(bytes))&^mask; first < end {
		discard(first, end-first)
	}
	runtime.KeepAlive(memory)
}
