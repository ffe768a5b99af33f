// Release builds the command's archives, for every platform or for those that are given.
// Run it from the root of the repository:
//
//	go run ./internal/release VERSION [OS/ARCH...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	// extras go beside the command, at the paths that the manual's commands use.
	extras = []string{
		"README.md", "docs", "examples/scenarios", "testdata/README.md", "testdata/checkpoint1",
		"testdata/digits", "testdata/digits_untrained", "testdata/digits_sample.npz", "testdata/digits_plan.json",
	}
	versionForm = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[\w.-]+)?$`)
)

func main() {
	log.SetFlags(0)
	out := flag.String("out", "bin/release", "write the archives in this `DIR`")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: go run ./internal/release [-out DIR] VERSION [OS/ARCH...]")
	}
	r := release{version: flag.Arg(0), source: os.DirFS("."), out: *out, build: build}
	if err := r.write(flag.Args()[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

type release struct {
	version string
	source  fs.FS
	out     string
	build   func(version, system, arch string) ([]byte, error)
}

// write writes an archive for each platform, and a file of their checksums.
func (r release) write(chosen []string, progress io.Writer) error {
	if !versionForm.MatchString(r.version) {
		return fmt.Errorf("the version must look like v1.2.3 or v1.2.3-rc.1, not %q", r.version)
	}
	if i := slices.IndexFunc(chosen, func(p string) bool { return !slices.Contains(platforms, p) }); i >= 0 {
		return fmt.Errorf("there is no platform %q; the choices are %q", chosen[i], platforms)
	}
	if len(chosen) == 0 {
		chosen = platforms
	}
	files, err := readExtras(r.source)
	if err != nil {
		return fmt.Errorf("run this from the root of the repository: %w", err)
	}
	if err := os.MkdirAll(r.out, 0o777); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, platform := range chosen {
		name, data, err := r.archive(platform, files)
		if err == nil {
			err = os.WriteFile(filepath.Join(r.out, name), data, 0o666)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Fprintln(progress, filepath.Join(r.out, name))
	}
	return os.WriteFile(filepath.Join(r.out, "troupe_"+r.version+".sha256"), sums.Bytes(), 0o666)
}

func (r release) archive(platform string, extras []file) (name string, data []byte, err error) {
	system, arch, _ := strings.Cut(platform, "/")
	command, extension, pack := file{path: "bin/troupe", mode: 0o755}, ".tar.gz", packTar
	if system == "windows" {
		command.path, extension, pack = command.path+".exe", ".zip", packZip
	}
	if command.data, err = r.build(r.version, system, arch); err != nil {
		return "", nil, err
	}
	folder := strings.Join([]string{"troupe", r.version, system, arch}, "_")
	var packed bytes.Buffer
	err = pack(&packed, folder, append([]file{command}, extras...))
	return folder + extension, packed.Bytes(), err
}

func readExtras(source fs.FS) (files []file, err error) {
	for _, root := range extras {
		err = errors.Join(err, fs.WalkDir(source, root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(source, path)
			files = append(files, file{path, 0o644, data})
			return err
		}))
	}
	return files, err
}

func build(version, system, arch string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "troupe-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	built := filepath.Join(dir, "troupe")
	compile := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", built, "./cmd/troupe")
	compile.Env, compile.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := compile.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(built)
}

// modified is the time of every file, so that one source gives the same bytes on any day.
var modified = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	path string
	mode fs.FileMode
	data []byte
}

func packTar(w io.Writer, folder string, files []file) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: path.Join(folder, f.path), Mode: int64(f.mode), Size: int64(len(f.data)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.data); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}

func packZip(w io.Writer, folder string, files []file) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: path.Join(folder, f.path), Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
