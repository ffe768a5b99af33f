//go:build !race

// Package race tells whether costly self-checks should run.
package race

// Enabled is true under the race detector.
const Enabled = false
