package tensor

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Proto returns a copy of t as TensorFlow stores it.
func (t *Tensor) Proto() *tfpb.TensorProto {
	p := &tfpb.TensorProto{Dtype: tfpb.DataType(t.dtype), TensorShape: Ranked(t.shape...).Proto()}
	switch t.dtype {
	case String:
		for _, s := range elements[string](t) {
			p.StringVal = append(p.StringVal, []byte(s))
		}
	case Resource:
		for _, h := range elements[Handle](t) {
			if h.Owner != nil {
				h.Owner.Export()
			}
			p.ResourceHandleVal = append(p.ResourceHandleVal,
				&tfpb.ResourceHandleProto{Device: h.Device, Container: h.Container, Name: h.Name, MaybeTypeName: h.Kind})
		}
	case Variant:
		for _, box := range elements[Box](t) {
			p.VariantVal = append(p.VariantVal, box.proto())
		}
	default:
		p.TensorContent = slices.Clone(t.Bytes())
	}
	return p
}

// CheckProto returns RESOURCE_EXHAUSTED if the system has no room for the strings of [Tensor.Proto] and their
// encoding. Elements can share their bytes, so that may be far more than t itself takes.
func (t *Tensor) CheckProto() error {
	if t.dtype != String {
		return nil
	}
	var bytes int64
	for _, s := range elements[string](t) {
		bytes += int64(len(s)) + int64(unsafe.Sizeof([]byte{}))
	}
	return budget.Allocate(int(min(2*bytes, math.MaxInt)), func() {})
}

func (b Box) proto() *tfpb.VariantTensorDataProto {
	if b.Value == nil {
		return &tfpb.VariantTensorDataProto{}
	}
	encoded := b.Value.Encode()
	p := &tfpb.VariantTensorDataProto{TypeName: encoded.Type, Metadata: encoded.Metadata}
	for _, t := range encoded.Tensors {
		p.Tensors = append(p.Tensors, t.Proto())
	}
	return p
}

// FromProto returns a copy of the tensor that p describes.
func FromProto(p *tfpb.TensorProto) (*Tensor, error) { return fromProto(p, 0) }

// maxNesting is how many variants deep a tensor may lie.
const maxNesting = 32

func fromProto(p *tfpb.TensorProto, depth int) (*Tensor, error) {
	if depth > maxNesting {
		return nil, errs.New(codes.ResourceExhausted, "variants nest deeper than the limit of %d", maxNesting)
	}
	dtype, partial := DType(p.GetDtype()), ShapeFromProto(p.GetTensorShape())
	shape, ok := partial.Full()
	if !ok {
		return nil, errs.Invalid("a tensor's shape must be known, but is %v", partial)
	}
	if err := checkAllocation(dtype, shape); err != nil {
		return nil, err
	}
	content := p.GetTensorContent()
	if size := shape.Size(); len(content) > 0 && (len(content) < size || dtype.IsPlain() && len(content) != size*dtype.Size()) {
		return nil, errs.Invalid("%d bytes don't make a tensor of %v%v", len(content), dtype, shape)
	}
	t, err := New(dtype, shape)
	if err != nil {
		return nil, err
	}
	read := t.readValues
	if len(content) > 0 {
		read = t.readContent
	}
	if err := read(p, depth); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Tensor) readContent(p *tfpb.TensorProto, depth int) error {
	if t.dtype.IsPlain() {
		copy(t.Bytes(), p.GetTensorContent())
		return nil
	}
	var records [][]byte
	err := budget.Allocate(t.size*int(unsafe.Sizeof(records)), func() { records = make([][]byte, t.size) })
	if err != nil {
		return err
	}
	if !splitRecords(records, p.GetTensorContent()) {
		return errs.Invalid("the tensor_content of a tensor of %v%v doesn't hold one record for each element", t.dtype, t.shape)
	}
	values := &tfpb.TensorProto{StringVal: records}
	switch t.dtype {
	case Resource:
		values.ResourceHandleVal, err = parseEach[tfpb.ResourceHandleProto](records)
	case Variant:
		values.VariantVal, err = parseEach[tfpb.VariantTensorDataProto](records)
	}
	if err != nil {
		return errs.Invalid("an element of a %v tensor is damaged: %w", t.dtype, err)
	}
	return t.readValues(values, depth)
}

// splitRecords reads a length for each record as a varint, and then the records of those lengths.
func splitRecords(records [][]byte, content []byte) bool {
	lengths := content
	for range records {
		_, width := binary.Uvarint(content)
		if width <= 0 {
			return false
		}
		content = content[width:]
	}
	for i := range records {
		length, width := binary.Uvarint(lengths)
		if length > uint64(len(content)) {
			return false
		}
		records[i], content, lengths = content[:length], content[length:], lengths[width:]
	}
	return len(content) == 0
}

func parseEach[M any, P interface {
	*M
	proto.Message
}](records [][]byte) ([]P, error) {
	parsed := make([]P, len(records))
	for i, record := range records {
		parsed[i] = new(M)
		if err := proto.Unmarshal(record, parsed[i]); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}

func (t *Tensor) readValues(p *tfpb.TensorProto, depth int) (err error) {
	switch t.dtype {
	case Bool:
		fillFrom(t, p.GetBoolVal(), same)
	case Int8, Uint8, Int4, Uint4:
		fillFrom(t, p.GetIntVal(), narrow[uint8])
	case Int16, Uint16:
		fillFrom(t, p.GetIntVal(), narrow[uint16])
	case Int32:
		fillFrom(t, p.GetIntVal(), same)
	case Int64:
		fillFrom(t, p.GetInt64Val(), same)
	case Uint32:
		fillFrom(t, p.GetUint32Val(), same)
	case Uint64:
		fillFrom(t, p.GetUint64Val(), same)
	case Float16, BFloat16:
		fillFrom(t, p.GetHalfVal(), narrow[uint16])
	case Float32:
		fillFrom(t, p.GetFloatVal(), same)
	case Float64:
		fillFrom(t, p.GetDoubleVal(), same)
	case Complex64:
		fillFrom(t, pairs(p.GetScomplexVal()), same)
	case Complex128:
		fillFrom(t, pairs(p.GetDcomplexVal()), same)
	case String:
		fillFrom(t, p.GetStringVal(), func(b []byte) string { return string(b) })
	case Resource:
		fillFrom(t, p.GetResourceHandleVal(), func(h *tfpb.ResourceHandleProto) Handle {
			return Handle{Device: h.GetDevice(), Container: h.GetContainer(), Name: h.GetName(), Kind: h.GetMaybeTypeName()}
		})
	case Variant:
		fillFrom(t, p.GetVariantVal(), func(v *tfpb.VariantTensorDataProto) (box Box) {
			if err == nil {
				box, err = boxFromProto(v, depth)
			}
			return box
		})
	default:
		fillFrom(t, p.GetFloat8Val(), same)
	}
	return err
}

// fillFrom fills t from values, of which the last repeats. None leaves zeros.
func fillFrom[V, T any](t *Tensor, values []V, convert func(V) T) {
	data := elements[T](t)
	given := min(len(values), len(data))
	for i, value := range values[:given] {
		data[i] = convert(value)
	}
	if given > 0 {
		fill(data[given:], data[given-1])
	}
}

func same[T any](value T) T { return value }

func narrow[T uint8 | uint16](value int32) T { return T(value) }

func pairs[T any](parts []T) [][2]T {
	if len(parts) < 2 {
		return nil
	}
	return unsafe.Slice((*[2]T)(pointerTo(parts)), len(parts)/2)
}

func boxFromProto(p *tfpb.VariantTensorDataProto, depth int) (Box, error) {
	if p.GetTypeName() == "" {
		return Box{}, nil
	}
	encoded := &Encoded{Type: p.GetTypeName(), Metadata: slices.Clone(p.GetMetadata())}
	for _, part := range p.GetTensors() {
		t, err := fromProto(part, depth+1)
		if err != nil {
			return Box{}, err
		}
		encoded.Tensors = append(encoded.Tensors, t.Freeze())
	}
	return Box{encoded}, nil
}

// maxDeclaredBytes is over any budget, and keeps a sum of many from overflowing.
const maxDeclaredBytes = 1 << 44

// DeclaredBytes returns the memory that [FromProto] would take for elements, those within variants
// included. A few bytes of a message can declare a large tensor.
func DeclaredBytes(p *tfpb.TensorProto) int { return int(declaredBytes(p, 0)) }

// declaredBytes counts nothing for what FromProto refuses before it allocates.
func declaredBytes(p *tfpb.TensorProto, depth int) int64 {
	dtype := DType(p.GetDtype())
	shape, ok := ShapeFromProto(p.GetTensorShape()).Full()
	if !ok || depth > maxNesting || checkAllocation(dtype, shape) != nil {
		return 0
	}
	bytes, variants := int64(shape.Size()*dtype.Size()), p.GetVariantVal()
	if content := p.GetTensorContent(); dtype == Variant && len(content) >= max(shape.Size(), 1) {
		if records := make([][]byte, shape.Size()); splitRecords(records, content) {
			variants, _ = parseEach[tfpb.VariantTensorDataProto](records)
		}
	}
	for _, variant := range variants {
		for _, part := range variant.GetTensors() {
			bytes = min(bytes+declaredBytes(part, depth+1), maxDeclaredBytes)
		}
	}
	return bytes
}
