//go:build !(386 || amd64 || arm || arm64 || loong64 || mips64le || mipsle || ppc64le || riscv64 || wasm)

package tensor

// A tensor's bytes go to and from files and sockets as they are, and those are little-endian.
// On any other processor every number would be wrong, so this stops the build.
var _ = Troupe_needs_a_little_endian_processor
