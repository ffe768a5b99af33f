package variant

import (
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const optionalType = "tensorflow::data::Optional"

// Optional is some tensors, or nothing.
type Optional struct {
	Present    bool
	Components []*tensor.Tensor
}

// Encode returns the components. The metadata is one byte, which says whether they are present.
func (o *Optional) Encode() *tensor.Encoded {
	metadata := []byte{0}
	if o.Present {
		metadata[0] = 1
	}
	return &tensor.Encoded{Type: optionalType, Metadata: metadata, Tensors: o.Components}
}

func decodeOptional(e *tensor.Encoded) (*Optional, error) {
	if len(e.Metadata) != 1 || e.Metadata[0] > 1 {
		return nil, errs.Invalid("the optional's metadata must be one byte, 0 or 1")
	}
	if e.Metadata[0] == 0 {
		return &Optional{}, nil
	}
	return &Optional{Present: true, Components: e.Tensors}, nil
}
