// Package simd chooses the vector instructions that kernels run with.
package simd

import (
	"os"
	"runtime"
	"slices"

	"golang.org/x/sys/cpu"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Path is a set of instructions. Those of amd64 each include the one before.
type Path int

// The paths, narrowest first.
const (
	Go     Path = iota // no assembly
	NEON               // arm64's
	AVX2               // with FMA
	AVX512             // F, DQ, BW and VL
)

// limitVariable is the environment variable that names the widest path to use.
const limitVariable = "TROUPE_SIMD"

func names() []string { return []string{Go: "go", NEON: "neon", AVX2: "avx2", AVX512: "avx512"} }

func (p Path) String() string { return names()[p] }

// Supported returns the paths that this build can run on this processor, narrowest first.
func Supported() []Path {
	x86 := &cpu.X86
	switch {
	case hasAssembly && runtime.GOARCH == "arm64":
		return []Path{Go, NEON}
	case !hasAssembly || runtime.GOARCH != "amd64" || !x86.HasAVX2 || !x86.HasFMA:
		return []Path{Go}
	case !x86.HasAVX512F || !x86.HasAVX512DQ || !x86.HasAVX512BW || !x86.HasAVX512VL:
		return []Path{Go, AVX2}
	}
	return []Path{Go, AVX2, AVX512}
}

var chosen, badLimit = choose(Supported(), os.Getenv(limitVariable))

// Chosen returns the widest supported path that TROUPE_SIMD allows, or an error
// if the variable names no path. It is read once.
func Chosen() (Path, error) { return chosen, badLimit }

func choose(supported []Path, limit string) (Path, error) {
	if limit == "" {
		return slices.Max(supported), nil
	}
	allowed := slices.Index(names(), limit)
	if allowed < 0 {
		return Go, errs.Invalid("%s can't be %q; the choices are %s", limitVariable, limit, wording.Choices(names()))
	}
	return slices.Max(slices.DeleteFunc(supported, func(p Path) bool { return p > Path(allowed) })), nil
}
