// Package feed reads a model's input from a file or a literal. The rules are in docs/feeds.md.
package feed

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/internal/textfile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Read returns the value that a source, such as "x.npy", "data.csv[a,b]" or "0.5", gives the
// input with a name and a spec. A relative path starts from dir. If the spec has no type,
// an array keeps its own, a table is float32, and JSON gives int32, float32, bool or string.
func Read(source, dir, name string, spec tensor.Spec) (*tensor.Tensor, error) {
	f := feed{name: name, Spec: spec}
	source = strings.TrimSpace(source)
	if literal, ok := asLiteral(source); ok {
		text, err := textfile.Decode([]byte(literal))
		if err != nil {
			return nil, err
		}
		f.isBare = isValue(source)
		return f.fromJSON(text)
	}
	if err := f.parse(source); err != nil {
		return nil, err
	}
	t, err := f.fromFile(files.Resolve(dir, f.path))
	if errors.Is(err, fs.ErrNotExist) && f.DType == tensor.String {
		err = fmt.Errorf(`%w; to feed the text itself, put it in double quotes, as in '"text"'`, err)
	}
	if err != nil {
		return nil, errs.From(err)
	}
	return t, nil
}

// Path returns the file that [Read] would read for a source, or "" if the source is a value.
func Path(text, dir string) string {
	text = strings.TrimSpace(text)
	if _, ok := asLiteral(text); ok {
		return ""
	}
	var s source
	_ = s.parse(text) // A wrong option doesn't change the file.
	return files.Resolve(dir, s.path)
}

// feed is an input of a model, and where its value comes from.
type feed struct {
	name string
	tensor.Spec
	source
}

func (f feed) fromFile(path string) (*tensor.Tensor, error) {
	read := f.fromTable
	switch f.extension {
	case ".npy", ".npz", "":
		return f.fromArray(path)
	case ".json":
		read = f.fromJSON
	case ".csv", ".tsv", ".txt":
	default:
		if _, err := os.Stat(path); err != nil {
			return nil, err
		}
		return nil, errs.Invalid("%s is not a .npy, .npz, .json, .csv, .tsv or .txt file; save a spreadsheet as CSV", filepath.Base(path))
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return read(text)
}

// view returns text as a string without copying it. The text must not change while the string is in use.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func (f feed) fromArray(path string) (*tensor.Tensor, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if f.extension != ".npz" {
		return f.converted(npy.Read(file))
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	keys, err := npy.Keys(file, info.Size())
	if err != nil {
		return nil, err
	}
	key, err := f.choose("array", keys)
	if err != nil {
		return nil, err
	}
	return f.converted(npy.ReadMember(file, info.Size(), key))
}

// keys returns the names that the feed's part of a file may have, the best first.
func (f feed) keys() []string {
	if f.key != "" {
		return []string{f.key}
	}
	node := strings.TrimSuffix(f.name, ":0")
	return []string{f.name, node, node + ":0"}
}

// choose returns the feed's part among those of a file. If no key was given, a lone part will do.
func (f feed) choose(kind string, parts []string) (string, error) {
	for _, key := range f.keys() {
		if slices.Contains(parts, key) {
			return key, nil
		}
	}
	if f.key == "" && len(parts) == 1 {
		return parts[0], nil
	}
	return "", errs.New(codes.NotFound, "the file has no %s %q; its keys are %s, and FILE[KEY] chooses one", kind, f.keys()[0], wording.Choices(parts))
}
