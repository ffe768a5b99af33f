package tensor

import (
	"go/build"
	"testing"
)

func TestOnlyABigEndianBuildHasTheFileThatStopsIt(t *testing.T) {
	for arch, want := range map[string]bool{
		"s390x": true, "ppc64": true, "mips": true, "mips64": true,
		"amd64": false, "arm64": false, "ppc64le": false, "mips64le": false, "riscv64": false, "loong64": false, "wasm": false,
	} {
		target := build.Default
		target.GOARCH = arch
		if got := must(target.MatchFile(".", "bigendian.go")); got != want {
			t.Errorf("a build for %s has the file: %v, want %v", arch, got, want)
		}
	}
}
