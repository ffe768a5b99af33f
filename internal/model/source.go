package model

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/savedmodel"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/protofile"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Source is a model that has been read.
type Source struct {
	Def *tfpb.GraphDef

	// For a SavedModel.
	Saved *savedmodel.Model
	Files fs.FS
	Dir   string // by which its graph finds those files
}

// ReadPath reads the model in a file or a folder.
func ReadPath(name string, tags []string, memory *tensor.Pool) (*Source, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	dir, base := filepath.Dir(absolute), filepath.Base(absolute)
	if dir == absolute {
		base = "."
	}
	s, err := Read(os.DirFS(dir), base, dir, tags, memory)
	return s, ReadError(name, err)
}

// ReadError names the model in an error.
func ReadError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("model %q: %w", name, errs.From(err))
}

// Read reads the model at name in fsys, whose root graphs know as root.
func Read(fsys fs.FS, name, root string, tags []string, memory *tensor.Pool) (*Source, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return nil, err
	}
	switch {
	case info.IsDir():
		name = newestVersion(fsys, name)
	case slices.Contains(savedModelFiles, path.Base(name)):
		name = path.Dir(name)
	default:
		return readGraphDef(fsys, name, memory)
	}
	s := &Source{Dir: filepath.Join(root, filepath.FromSlash(name))}
	if s.Files, err = fs.Sub(fsys, name); err != nil {
		return nil, err
	}
	if s.Saved, err = savedmodel.ReadWithin(memory, s.Files, tags...); err != nil {
		return nil, err
	}
	s.Def = s.Saved.Graph
	return s, nil
}

func readGraphDef(fsys fs.FS, name string, memory *tensor.Pool) (*Source, error) {
	if err := refuseOtherFormats(fsys, name); err != nil {
		return nil, err
	}
	data, err := protofile.Read(fsys, name, memory.Take)
	if err != nil {
		return nil, err
	}
	def, err := graph.Parse(data)
	return &Source{Def: def}, err
}

var savedModelFiles = []string{"saved_model.pb", "saved_model.pbtxt"}

func hasSavedModel(fsys fs.FS, dir string) bool {
	return slices.ContainsFunc(savedModelFiles, func(file string) bool {
		_, err := fs.Stat(fsys, path.Join(dir, file))
		return err == nil
	})
}

// newestVersion returns the model with the highest number in a folder that is laid out for TensorFlow Serving, or else that folder.
func newestVersion(fsys fs.FS, dir string) string {
	if hasSavedModel(fsys, dir) {
		return dir
	}
	entries, _ := fs.ReadDir(fsys, dir) // Reading it as a SavedModel says what is wrong.
	newest, highest := dir, uint64(0)
	for _, entry := range entries {
		version := path.Join(dir, entry.Name())
		if number, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil && number >= highest && hasSavedModel(fsys, version) {
			newest, highest = version, number
		}
	}
	return newest
}

// otherFormats are what people have in place of a SavedModel. The first to match by extension or by magic counts.
var otherFormats = []struct {
	extensions   []string
	magic        string
	magicAt      int
	what, advice string
}{
	{[]string{".keras"}, "", 0, "a Keras model", exportFromKeras},
	{[]string{".h5", ".hdf5"}, "\x89HDF", 0, "a Keras model or its weights, in HDF5", exportFromKeras},
	{[]string{".tflite"}, "TFL3", 4, "a TensorFlow Lite model",
		`it can't be converted back, so export the model that it was made from, with tf.saved_model.save(model, "DIR") or Keras's model.export("DIR")`},
	{[]string{".onnx"}, "", 0, "an ONNX model",
		`export the model that it was made from with tf.saved_model.save(model, "DIR"), or convert it with a tool such as onnx2tf`},
	{[]string{".pt", ".pth"}, "", 0, "a PyTorch model", "export it to ONNX, and convert that to a SavedModel with a tool such as onnx2tf"},
	{[]string{".index", ".ckpt"}, "", 0, "a checkpoint, which has no graph",
		`restore it in TensorFlow, and export the model with tf.saved_model.save(model, "DIR")`},
	{[]string{".zip", ".tar", ".gz", ".tgz"}, "", 0, "an archive", "unpack it, and load the SavedModel's folder that it holds"},
}

const exportFromKeras = `export a SavedModel in Python with keras.models.load_model("FILE").export("DIR")`

func refuseOtherFormats(fsys fs.FS, name string) error {
	file, err := fsys.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	var start [8]byte
	_, _ = io.ReadFull(file, start[:]) // A short file has no magic.
	extension := strings.ToLower(path.Ext(name))
	for _, format := range otherFormats {
		if slices.Contains(format.extensions, extension) || format.magic != "" && strings.HasPrefix(string(start[format.magicAt:]), format.magic) {
			return errs.Invalid("the file is %s, and Troupe loads SavedModels and GraphDefs: %s", format.what, format.advice)
		}
	}
	return nil
}

// Flatten returns what each of a model's requests would run.
func Flatten(ctx context.Context, g *graph.Graph, s *Source) (flats []*graph.Graph, err error) {
	for _, request := range requestsOf(g, s) {
		if len(request.Fetches)+len(request.Targets) == 0 {
			continue
		}
		flat, err := compile.Flatten(ctx, g, request)
		if err != nil {
			return nil, err
		}
		flats = append(flats, flat)
	}
	return flats, nil
}

// NeededNodes returns the nodes that are in any of some graphs. It is only for counting: its edges are unusable.
func NeededNodes(flats []*graph.Graph) *graph.Graph {
	needed := graph.New(nil)
	for _, flat := range flats {
		for _, n := range flat.Nodes() {
			if needed.Node(n.Name) == nil {
				needed.Copy(n.Name, n)
			}
		}
	}
	return needed
}

// requestsOf returns a SavedModel's startup and signatures, or one request for all of a plain graph.
// Their feeds matter, since what comes before a fed tensor never runs.
func requestsOf(g *graph.Graph, s *Source) (requests []compile.Request) {
	if s.Saved == nil {
		var whole compile.Request
		for _, n := range g.Nodes() {
			whole.Targets = append(whole.Targets, n.Name)
		}
		return append(requests, whole)
	}
	for _, step := range s.Saved.Startup(s.Dir) {
		requests = append(requests, compile.Request{Feeds: slices.Sorted(maps.Keys(step.Feeds)), Targets: step.Targets})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Saved.Signatures)) {
		signature := s.Saved.Signatures[name]
		requests = append(requests, compile.Request{Feeds: tensorNames(signature.Inputs), Fetches: tensorNames(signature.Outputs)})
	}
	return requests
}

func tensorNames(endpoints map[string]savedmodel.Endpoint) (names []string) {
	for _, endpoint := range endpoints {
		names = append(names, endpoint.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
