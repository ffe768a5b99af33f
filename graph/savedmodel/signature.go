package savedmodel

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// TensorFlow stores these two ops as signatures, though nobody can call them.
const (
	initOpSignature  = "__saved_model_init_op"
	trainOpSignature = "__saved_model_train_op"
)

// Signature is a way to call a model: its inputs and outputs by key.
//
// A sparse tensor has three keys: KEY.indices, KEY.values and KEY.dense_shape.
// Any other composite, such as a ragged tensor, has KEY.0, KEY.1 and so on, for
// its components in TensorFlow's order.
type Signature struct {
	Inputs, Outputs map[string]Endpoint
	// Defaults are the values of the inputs that a caller may leave out.
	Defaults map[string]*tensor.Tensor
}

// Endpoint is a tensor of the graph that a signature feeds or fetches.
type Endpoint struct {
	Name string // such as "x:0"
	tensor.Spec
}

func signaturesOf(meta *tfpb.MetaGraphDef, memory *tensor.Pool) (map[string]Signature, error) {
	signatures := map[string]Signature{}
	for name, def := range meta.GetSignatureDef() {
		if name == initOpSignature || name == trainOpSignature {
			continue
		}
		signature := Signature{Inputs: endpointsOf(def.GetInputs()), Outputs: endpointsOf(def.GetOutputs()), Defaults: map[string]*tensor.Tensor{}}
		for key, stored := range def.GetDefaults() {
			var err error
			refused := memory.Take(tensor.DeclaredBytes(stored), 1, func() { signature.Defaults[key], err = tensor.FromProto(stored) })
			if err = cmp.Or(refused, err); err != nil {
				return nil, fmt.Errorf("the default for input %q of signature %q: %w", key, name, err)
			}
		}
		signatures[name] = signature
	}
	return signatures, nil
}

func endpointsOf(infos map[string]*tfpb.TensorInfo) map[string]Endpoint {
	endpoints := map[string]Endpoint{}
	for _, key := range slices.Sorted(maps.Keys(infos)) { // So a key that is spelled out replaces a part's.
		addEndpoints(endpoints, key, infos[key])
	}
	return endpoints
}

func addEndpoints(endpoints map[string]Endpoint, key string, info *tfpb.TensorInfo) {
	add := func(suffix, name string, dtype tensor.DType, shape tensor.PartialShape) {
		endpoints[key+suffix] = Endpoint{Name: name, Spec: tensor.Spec{DType: dtype, Shape: shape}}
	}
	dtype := tensor.DType(info.GetDtype()).Base()
	var shape tensor.PartialShape
	if info.GetTensorShape() != nil { // Old exporters leave it out, which doesn't mean a scalar.
		shape = tensor.ShapeFromProto(info.GetTensorShape())
	}
	switch encoding := info.GetEncoding().(type) {
	case *tfpb.TensorInfo_CooSparse_:
		rank := tensor.Unknown
		if shape.HasRank {
			rank = len(shape.Dims)
		}
		add(".indices", encoding.CooSparse.GetIndicesTensorName(), tensor.Int64, tensor.Ranked(tensor.Unknown, rank))
		add(".values", encoding.CooSparse.GetValuesTensorName(), dtype, tensor.OfRank(1))
		add(".dense_shape", encoding.CooSparse.GetDenseShapeTensorName(), tensor.Int64, tensor.Ranked(rank))
	case *tfpb.TensorInfo_CompositeTensor_:
		for i, component := range encoding.CompositeTensor.GetComponents() {
			addEndpoints(endpoints, key+"."+strconv.Itoa(i), component)
		}
	default:
		add("", info.GetName(), dtype, shape)
	}
}
