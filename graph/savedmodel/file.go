package savedmodel

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/protofile"
	"github.com/tensortroupe/troupe/internal/textfile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const (
	binaryFile = "saved_model.pb"
	textFile   = "saved_model.pbtxt"
	assetType  = "/tensorflow.AssetFileDef" // the end of an Any's URL
)

// graphFile is saved_model.pb or saved_model.pbtxt. A save writes the same bytes
// again, since they hold much that Troupe doesn't read and TensorFlow needs.
type graphFile struct {
	name     string
	contents []byte
}

func readGraphFile(fsys fs.FS, memory *tensor.Pool) (graphFile, error) {
	for _, name := range []string{binaryFile, textFile} {
		if contents, err := protofile.Read(fsys, name, memory.Take); err == nil {
			return graphFile{name, contents}, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return graphFile{}, fmt.Errorf("can't read the SavedModel: %w", err)
		}
	}
	return graphFile{}, notASavedModel(fsys)
}

func (f graphFile) parse() (*tfpb.SavedModel, error) {
	saved, unmarshal := &tfpb.SavedModel{}, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal
	if f.name == textFile {
		unmarshal = unmarshalText
	}
	if err := unmarshal(f.contents, saved); err != nil {
		return nil, errs.New(codes.DataLoss, "%s is truncated or damaged: %w", f.name, err)
	}
	if len(saved.GetMetaGraphs()) == 0 {
		return nil, errs.New(codes.DataLoss, "%s holds no graph: it is truncated, or is not a SavedModel", f.name)
	}
	return saved, nil
}

func notASavedModel(fsys fs.FS) error {
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return fmt.Errorf("can't read the SavedModel's folder: %w", err)
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return errs.New(codes.NotFound, "%w: a SavedModel's folder holds %s or %s, but this one's files are %s",
		fs.ErrNotExist, binaryFile, textFile, wording.Choices(names))
}

func unmarshalText(contents []byte, m proto.Message) error {
	text, err := textfile.Decode(contents)
	if err != nil {
		return err
	}
	if err := protofile.CheckText(text); err != nil {
		return err
	}
	return prototext.UnmarshalOptions{DiscardUnknown: true, Resolver: anyTypes{new(protoregistry.Types)}}.Unmarshal(text, m)
}

// anyTypes resolves the types of expanded Any messages, which have TensorFlow's
// names. All but assets are read as empty.
type anyTypes struct{ *protoregistry.Types }

func (anyTypes) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	if strings.HasSuffix(url, assetType) {
		return new(tfpb.AssetFileDef).ProtoReflect().Type(), nil
	}
	return new(emptypb.Empty).ProtoReflect().Type(), nil
}
