package troupe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/jsonfile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// feed is an input of a model that is to be read from a file or a literal.
type feed struct {
	name        string
	key         string // which part of the file, if the source says
	tensor.Spec        // zero if it is not known
}

var keyedSource = regexp.MustCompile(`(?i)^(.*\.(?:npz|json|csv|tsv|txt))\[(.*)\]$`)

func (f feed) read(source string, resolve func(path string) string) (*tensor.Tensor, error) {
	source = strings.TrimSpace(source)
	if literal, ok := asLiteral(source); ok {
		return f.fromJSON([]byte(literal))
	}
	if parts := keyedSource.FindStringSubmatch(source); parts != nil {
		source, f.key = parts[1], parts[2]
	}
	file, err := os.Open(resolve(source))
	if errors.Is(err, fs.ErrNotExist) && f.DType == tensor.String {
		return nil, fmt.Errorf(`%w; to feed the text itself, put it in double quotes, as in '"text"'`, err)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	extension := strings.ToLower(filepath.Ext(source))
	switch extension {
	case ".npy", "":
		return f.converted(npy.Read(file))
	case ".npz":
		return f.converted(f.fromArchive(file))
	case ".json", ".csv", ".tsv", ".txt":
		return f.fromText(file, extension)
	}
	return nil, errs.Invalid("a feed's file must be .npy, .npz, .json, .csv, .tsv or .txt; save a spreadsheet as CSV")
}

func (f feed) fromText(file io.Reader, extension string) (*tensor.Tensor, error) {
	data, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	if extension == ".json" {
		return f.fromJSON(data)
	}
	return f.fromCSV(data, extension == ".txt")
}

// asLiteral returns a source as JSON, if it is a value and not a file's name.
func asLiteral(source string) (string, bool) {
	switch {
	case source == "":
		return "", false
	case json.Valid([]byte(source)):
		return source, true
	case json.Valid([]byte("[" + source + "]")):
		return "[" + source + "]", true
	case isValue(source): // such as .5, NaN or True
		return `"` + source + `"`, true
	}
	return source, strings.HasPrefix(source, "[") && strings.HasSuffix(source, "]")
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
	return "", errs.New(codes.NotFound, "it has no %s %q; its keys are %s, and FILE[KEY] chooses one", kind, f.keys()[0], wording.Choices(parts))
}

func (f feed) fromArchive(archive *os.File) (*tensor.Tensor, error) {
	info, err := archive.Stat()
	if err != nil {
		return nil, err
	}
	keys, err := npy.Keys(archive, info.Size())
	if err != nil {
		return nil, err
	}
	key, err := f.choose("array", keys)
	if err != nil {
		return nil, err
	}
	return npy.ReadMember(archive, info.Size(), key)
}

// fromJSON reads a value, nested lists of values, or an object that has those by key.
func (f feed) fromJSON(data []byte) (*tensor.Tensor, error) {
	var value any
	if err := jsonfile.Decode(data, &value, false); err != nil {
		return nil, err
	}
	if object, ok := value.(map[string]any); ok {
		key, err := f.choose("key", slices.Sorted(maps.Keys(object)))
		if err != nil {
			return nil, err
		}
		value = object[key]
	} else if f.key != "" {
		return nil, errs.Invalid("it is not a JSON object, so it has no key %q", f.key)
	}
	var shape tensor.Shape
	for list, ok := value.([]any); ok; list, ok = list[0].([]any) {
		if shape = append(shape, len(list)); len(list) == 0 {
			break
		}
	}
	texts, err := appendJSON(nil, value, shape, nil)
	if err != nil {
		return nil, err
	}
	if f.DType == tensor.Invalid {
		f.DType = typeFor(texts)
	}
	return parseElements(f.DType, shape, texts, func(i int) string { return elementAt(i, shape) })
}

// appendJSON appends the text of each element of the value that is at some indices.
func appendJSON(texts []string, value any, shape tensor.Shape, at []int) (_ []string, err error) {
	list, isList := value.([]any)
	if depth := len(at); isList != (depth < len(shape)) || isList && len(list) != shape[depth] {
		return nil, errs.Invalid("the lists are uneven: the first make the shape %v, which the item at %v doesn't fit", shape, tensor.Shape(at))
	}
	switch value.(type) {
	case []any:
		for i := 0; i < len(list) && err == nil; i++ {
			texts, err = appendJSON(texts, list[i], shape, append(at, i))
		}
		return texts, err
	case nil:
		return nil, errs.Invalid("%s is null, and a tensor has no such value", placeOf(at))
	case map[string]any:
		return nil, errs.Invalid(`%s is an object; give nested lists, alone or as {"NAME": [...]}`, placeOf(at))
	}
	return append(texts, fmt.Sprint(value)), nil
}
