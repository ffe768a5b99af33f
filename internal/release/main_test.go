package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// quick is a release whose commands are only their own descriptions.
func quick(t *testing.T, version string) release {
	return release{version: version, source: os.DirFS("../.."), out: t.TempDir(), build: func(version, system, arch string) ([]byte, error) {
		return []byte(version + " " + system + " " + arch), nil
	}}
}

func TestEachPlatformGetsAnArchiveWithItsCommandAndTheDigits(t *testing.T) {
	r := quick(t, "v1.2.3")
	expect.OK(t, r.write(nil, io.Discard))
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(r.out, name))
		expect.OK(t, err)
		return data
	}
	sums := strings.Split(strings.TrimSpace(string(read("troupe_v1.2.3.sha256"))), "\n")
	expect.Equal(t, "archives", len(sums), 6)
	for _, line := range sums {
		sum, name, _ := strings.Cut(line, "  ")
		expect.Equal(t, "the checksum of "+name, fmt.Sprintf("%x", sha256.Sum256(read(name))), sum)
	}

	zipped := read("troupe_v1.2.3_windows_arm64.zip")
	windows, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	expect.OK(t, err)
	command, err := fs.ReadFile(windows, "troupe_v1.2.3_windows_arm64/bin/troupe.exe")
	expect.OK(t, err)
	expect.Equal(t, "the command", string(command), "v1.2.3 windows arm64")

	tarred, err := gzip.NewReader(bytes.NewReader(read("troupe_v1.2.3_linux_amd64.tar.gz")))
	expect.OK(t, err)
	linux, listing := tar.NewReader(tarred), ""
	for header, err := linux.Next(); err == nil; header, err = linux.Next() {
		listing += fmt.Sprintf("%o %s\n", header.Mode, strings.TrimPrefix(header.Name, "troupe_v1.2.3_linux_amd64/"))
	}
	expect.Contains(t, listing, "755 bin/troupe\n", "644 README.md", "644 testdata/digits/variables/variables.index", "644 testdata/digits_sample.npz")
}

func TestAWrongCallSaysWhatIsRight(t *testing.T) {
	expect.Contains(t, fmt.Sprint(quick(t, "1.0 beta").write(nil, io.Discard)), "v1.2.3")
	r := quick(t, "v0.1.0-rc.1")
	expect.Contains(t, fmt.Sprint(r.write([]string{"macos/arm64"}, io.Discard)), "darwin/arm64")
	r.source = os.DirFS(".")
	expect.Contains(t, fmt.Sprint(r.write(nil, io.Discard)), "root of the repository")
}
