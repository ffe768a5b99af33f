// Package pages asks the operating system for huge pages. Kernels that sweep megabytes then
// seldom wait for an address to be translated, and new memory takes one fault in place of 512.
package pages

import "unsafe"

const (
	hugeSize = 2 << 20
	// For less than this, a page that is mostly other objects' would waste too much.
	leastAdvised = hugeSize / 4
)

// PreferHuge says that some of Go's heap is about to be filled, and will be used often. It is only advice.
func PreferHuge(memory unsafe.Pointer, bytes int) {
	if bytes >= leastAdvised {
		// Whole pages keep the process's mappings few. Go maps its heap in multiples of them.
		first, end := uintptr(memory)&^(hugeSize-1), (uintptr(memory)+uintptr(bytes)+hugeSize-1)&^(hugeSize-1)
		advise(first, end-first)
	}
}
