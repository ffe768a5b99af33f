package tensor

import "github.com/tensortroupe/troupe/messages/tfpb"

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
