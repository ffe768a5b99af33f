package savedmodel

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// The collections in which TensorFlow 1 keeps what a loader needs.
const (
	mainOpCollection     = "saved_model_main_op"
	legacyInitCollection = "legacy_init_op"
	assetsCollection     = "saved_model_assets"
)

// Step is one run of a graph, for its effects.
type Step struct {
	Feeds   map[string]*tensor.Tensor // by tensor name
	Targets []string                  // node names
}

// Startup returns the steps that a loader must run, in order, before it calls a
// signature: one that restores the variables, if there is a checkpoint, and one
// that fills tables and the like, if the model has an op for that.
//
// The graph opens the model's files itself. The paths that it is fed are dir
// followed by "/variables/variables", or by "/assets/" and an asset's name.
func (m *Model) Startup(dir string) []Step {
	var steps []Step
	if m.hasCheckpoint && m.saver.GetRestoreOpName() != "" {
		restore := m.step(dir, m.saver.GetRestoreOpName())
		restore.Feeds[m.saver.GetFilenameTensorName()] = tensor.Scalar(dir + "/" + checkpointPrefix)
		steps = append(steps, restore)
	}
	if m.initOp != "" {
		steps = append(steps, m.step(dir, m.initOp))
	}
	return steps
}

func (m *Model) step(dir, target string) Step {
	node, _, _ := strings.Cut(target, ":") // Some exporters name an output of the node.
	step := Step{Feeds: map[string]*tensor.Tensor{}, Targets: []string{node}}
	for name, file := range m.assets {
		step.Feeds[name] = tensor.Scalar(dir + "/assets/" + file)
	}
	return step
}

func initOpOf(meta *tfpb.MetaGraphDef) (string, error) {
	if signature, ok := meta.GetSignatureDef()[initOpSignature]; ok {
		name := signature.GetOutputs()[initOpSignature].GetName()
		if name == "" {
			return "", errs.New(codes.FailedPrecondition, "the SavedModel's signature %q names no op", initOpSignature)
		}
		return name, nil
	}
	for _, key := range []string{mainOpCollection, legacyInitCollection} {
		if collection, ok := meta.GetCollectionDef()[key]; ok {
			nodes := collection.GetNodeList().GetValue()
			if len(nodes) != 1 {
				return "", errs.New(codes.FailedPrecondition, "the SavedModel's collection %q must name one op, but names %d", key, len(nodes))
			}
			return nodes[0], nil
		}
	}
	return "", nil
}

func assetsOf(meta *tfpb.MetaGraphDef) (map[string]string, error) {
	defs := meta.GetAssetFileDef()
	if len(defs) == 0 {
		for _, packed := range meta.GetCollectionDef()[assetsCollection].GetAnyList().GetValue() {
			def := &tfpb.AssetFileDef{}
			if !strings.HasSuffix(packed.GetTypeUrl(), assetType) || proto.Unmarshal(packed.GetValue(), def) != nil {
				return nil, errs.New(codes.DataLoss, "the SavedModel's collection %q holds a %q that is not a valid asset", assetsCollection, packed.GetTypeUrl())
			}
			defs = append(defs, def)
		}
	}
	assets := make(map[string]string, len(defs))
	for _, def := range defs {
		assets[def.GetTensorInfo().GetName()] = def.GetFilename()
	}
	return assets, nil
}
