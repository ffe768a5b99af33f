package systemtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAFolderOfVersionsLoadsTheHighest(t *testing.T) {
	dir := t.TempDir()
	for version, model := range map[string]string{"9": digits, "10": "testdata/digits_untrained", "11": "testdata/checkpoint1", "tmp12": digits} {
		expect.OK(t, os.CopyFS(filepath.Join(dir, version), os.DirFS(model)))
	}
	model, err := newRuntime(t).Load(t.Context(), dir)
	expect.OK(t, err)
	expect.Equal(t, "its signatures", len(model.Signatures()), 2)
}

func TestAnotherKindOfModelIsNamed(t *testing.T) {
	rt := newRuntime(t)
	for name, c := range map[string][3]string{
		"m.keras": {"PK\x03\x04", "a Keras model,", ".export("},
		"m.H5":    {"", "HDF5", ".export("},
		"weights": {"\x89HDF\r\n\x1a\n", "HDF5", ".export("},
		"m.pb":    {"\x1c\x00\x00\x00TFL3", "TensorFlow Lite", "tf.saved_model.save"},
		"m.onnx":  {"\x08\x07", "ONNX", "tf.saved_model.save"},
		"m.zip":   {"PK\x03\x04", "an archive", "unpack"},
	} {
		_, err := rt.LoadFS(t.Context(), fstest.MapFS{name: {Data: []byte(c[0])}}, name)
		expect.Error(t, err, codes.InvalidArgument, name, c[1], c[2])
	}
}

func TestACommentThatWouldSwallowNodesIsRefused(t *testing.T) {
	const text = "node { name: 'a' op: 'NoOp' }\n# and\nnode { name: 'b' op: 'NoOp' }\n"
	rt, dir := newRuntime(t), t.TempDir()
	_, err := rt.Load(t.Context(), writeFile(t, dir, "g.pbtxt", strings.ReplaceAll(text, "\n", "\r")))
	expect.Error(t, err, codes.InvalidArgument, "CR alone")
	model, err := rt.Load(t.Context(), writeFile(t, dir, "g.pbtxt", strings.ReplaceAll(text, "\n", "\r\n")))
	expect.OK(t, err)
	run(t, model, targets("b"))
}
