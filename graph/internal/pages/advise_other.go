//go:build !linux

package pages

func preferHuge(_, _ uintptr) {}

func discard(_, _ uintptr) {}
