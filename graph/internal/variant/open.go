package variant

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Open returns what a box holds, decoded if it is an encoded [List] or [Optional].
// An encoding is untrusted input, so all of it is checked.
func Open(box tensor.Box) (tensor.Boxed, error) {
	e, _ := box.Value.(*tensor.Encoded)
	if e == nil || e.Type != listType && e.Type != optionalType {
		return box.Value, nil
	}
	value, err := e.Decoded(decode)
	if err != nil {
		return nil, errs.New(errs.Code(err), "an encoded %s is damaged: %w", e.Type, err)
	}
	return value, nil
}

func decode(e *tensor.Encoded) (tensor.Boxed, error) {
	for _, t := range e.Tensors {
		if err := t.Err(); err != nil {
			return nil, err
		}
	}
	if e.Type == listType {
		return decodeList(e)
	}
	return decodeOptional(e)
}

// In returns the list or optional in a variant tensor, which must be a scalar.
func In[T interface {
	*List | *Optional
	tensor.Boxed
}](t *tensor.Tensor) (T, error) {
	var wanted T
	if t.Rank() != 0 {
		return nil, errs.Invalid("%s must be a scalar, but has shape %v", Describe(wanted), t.Shape())
	}
	value, err := Open(tensor.MustData[tensor.Box](t)[0])
	if err != nil {
		return nil, err
	}
	found, ok := value.(T)
	if !ok {
		return nil, errs.Invalid("the variant must hold %s, but holds %s", Describe(wanted), Describe(value))
	}
	return found, nil
}

// Describe names the kind of a value, for an error.
func Describe(value tensor.Boxed) string {
	switch value.(type) {
	case nil:
		return "nothing"
	case *List:
		return "a list"
	case *Optional:
		return "an optional"
	}
	return fmt.Sprintf("a value of type %q", value.Encode().Type)
}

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
