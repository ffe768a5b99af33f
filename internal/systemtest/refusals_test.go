package systemtest

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func TestAModelFileOfTwoGiBIsRefusedUnread(t *testing.T) {
	for _, name := range []string{"graph.pb", "saved_model.pb", "saved_model.pbtxt"} {
		path := filepath.Join(t.TempDir(), name)
		expect.OK(t, os.WriteFile(path, nil, 0o666))
		expect.OK(t, os.Truncate(path, 2<<30)) // A hole, which takes no room.
		_, err := troupe.Load(t.Context(), path)
		expect.Error(t, err, codes.ResourceExhausted, name, "under 2 GiB")
	}
}

func TestTextThatNestsTooDeeplyIsRefused(t *testing.T) {
	deep := &fstest.MapFile{Data: []byte(strings.Repeat("a{", 8<<20))} // enough to overflow the stack
	for name, code := range map[string]codes.Code{"graph.pbtxt": codes.InvalidArgument, "saved_model.pbtxt": codes.DataLoss} {
		_, err := troupe.LoadFS(t.Context(), fstest.MapFS{name: deep}, name)
		expect.Error(t, err, code, "deeper than the limit of 1000")
	}
	brackets := strings.Repeat("{", 2000)
	_, err := graph.Parse([]byte(`node { name: "\"` + brackets + `" op: '"` + brackets + `' } # ` + brackets))
	expect.OK(t, err)
}

func TestVariantsThatNestTooDeeplyAreRefused(t *testing.T) {
	nested := func(depth int, packed bool) *tfpb.TensorProto {
		p := tensor.Scalar[int32](1).Proto()
		for range depth {
			box := &tfpb.VariantTensorDataProto{TypeName: "box", Tensors: []*tfpb.TensorProto{p}}
			p = &tfpb.TensorProto{Dtype: tfpb.DataType_DT_VARIANT, VariantVal: []*tfpb.VariantTensorDataProto{box}}
			if packed { // Protobuf sees only bytes here, so its own limit doesn't apply.
				record, err := proto.Marshal(box)
				expect.OK(t, err)
				p.VariantVal, p.TensorContent = nil, append(binary.AppendUvarint(nil, uint64(len(record))), record...)
			}
		}
		return p
	}
	for _, packed := range []bool{false, true} {
		_, err := tensor.FromProto(nested(32, packed))
		expect.OK(t, err)
		_, err = tensor.FromProto(nested(33, packed))
		expect.Error(t, err, codes.ResourceExhausted, "deeper than the limit of 32")
	}
}

func TestFunctionAttributesThatNestTooDeeplyAreRefused(t *testing.T) {
	importNested := func(depth int) error {
		var attrs op.Attrs
		for range depth {
			attrs = op.With("f", &tfpb.NameAttrList{Name: "F", Attr: attrs})
		}
		_, err := graph.Import(&tfpb.GraphDef{Node: []*tfpb.NodeDef{{Name: "n", Op: "Unknown", Attr: attrs}}}, graph.NewRegistry())
		return err
	}
	expect.OK(t, importNested(32))
	expect.Error(t, importNested(33), codes.ResourceExhausted, "deeper than the limit of 32")
}

func TestASavedModelWithDataButNoIndexIsRefused(t *testing.T) {
	digits := t.TempDir()
	expect.OK(t, os.CopyFS(digits, os.DirFS("testdata/digits")))
	expect.OK(t, os.Remove(digits+"/variables/variables.index"))
	_, err := troupe.Load(t.Context(), digits)
	expect.Error(t, err, codes.DataLoss, "variables.data-00000-of-00001", "lacks variables/variables.index")

	_, err = troupe.LoadFS(t.Context(), fstest.MapFS{
		"saved_model.pbtxt":                       {Data: []byte(`meta_graphs { meta_info_def { tags: "serve" } graph_def {} }`)}, // It has no saver.
		"variables/variables.data-00000-of-00001": {},
	}, ".")
	expect.Error(t, err, codes.DataLoss, "lacks variables/variables.index")
}
