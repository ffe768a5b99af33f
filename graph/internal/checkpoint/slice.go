package checkpoint

import (
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Slice is a box within a tensor.
type Slice struct {
	whole tensor.Shape // the tensor's
	start []int
	shape tensor.Shape

	extents *tfpb.TensorSliceProto // as they were spelled, which makes the key of a saved slice
}

// ParseSlice reads a slice as graphs spell it: the tensor's sizes, and then a start
// and a length, or "-" for everything, on each axis. So "4 6 1,2:-" is two rows of
// a 4×6 matrix. The empty string gives nil, which stands for all of any tensor.
func ParseSlice(text string) (*Slice, error) {
	if text == "" {
		return nil, nil
	}
	whole, extents, ok := parseExtents(text)
	if !ok {
		return nil, errs.Invalid(`slice %q must be a shape and then an extent for each axis, such as "4 6 1,2:-"`, text)
	}
	if err := whole.Check(); err != nil {
		return nil, err
	}
	slice, ok := sliceFromProto(whole, extents)
	if !ok {
		return nil, errs.New(codes.Internal, "slice %q doesn't fit in shape %v", text, whole) // The code is TensorFlow's.
	}
	return &slice, nil
}

func parseExtents(text string) (whole tensor.Shape, extents *tfpb.TensorSliceProto, ok bool) {
	words := strings.Fields(text)
	if len(words) < 2 {
		return nil, nil, false
	}
	for _, word := range words[:len(words)-1] {
		size, err := strconv.Atoi(word)
		if err != nil {
			return nil, nil, false
		}
		whole = append(whole, size)
	}
	extents = &tfpb.TensorSliceProto{}
	for word := range strings.SplitSeq(words[len(words)-1], ":") {
		extent := &tfpb.TensorSliceProto_Extent{}
		if word != "-" {
			first, second, _ := strings.Cut(word, ",")
			start, startErr := strconv.ParseInt(first, 10, 64)
			length, lengthErr := strconv.ParseInt(second, 10, 64)
			if startErr != nil || lengthErr != nil || start < 0 || length <= 0 {
				return nil, nil, false
			}
			extent.Start, extent.HasLength = start, &tfpb.TensorSliceProto_Extent_Length{Length: length}
		}
		extents.Extent = append(extents.Extent, extent)
	}
	return whole, extents, true
}

// Shape returns the size of the box on each axis.
func (s Slice) Shape() tensor.Shape { return s.shape }

func allOf(whole tensor.Shape) Slice {
	return Slice{whole: whole, start: make([]int, len(whole)), shape: slices.Clone(whole)}
}

// sliceFromProto fails if the extents don't lie within the shape.
func sliceFromProto(whole tensor.Shape, p *tfpb.TensorSliceProto) (Slice, bool) {
	if len(p.GetExtent()) != len(whole) {
		return Slice{}, false
	}
	s := allOf(whole)
	s.extents = p
	for axis, extent := range p.GetExtent() {
		start, length := int(extent.GetStart()), int(lengthOf(extent))
		if length == wholeAxis {
			length = whole[axis]
		}
		if start < 0 || length < 0 || length > whole[axis]-start {
			return Slice{}, false
		}
		s.start[axis], s.shape[axis] = start, length
	}
	return s, true
}

func (s Slice) overlaps(other Slice) bool {
	for axis := range s.whole {
		if _, length := s.sharedExtent(other, axis); length <= 0 {
			return false
		}
	}
	return true
}

// intersect returns the box that two overlapping slices share.
func (s Slice) intersect(other Slice) Slice {
	shared := allOf(s.whole)
	for axis := range s.whole {
		shared.start[axis], shared.shape[axis] = s.sharedExtent(other, axis)
	}
	return shared
}

func (s Slice) sharedExtent(other Slice, axis int) (start, length int) {
	start = max(s.start[axis], other.start[axis])
	return start, min(s.start[axis]+s.shape[axis], other.start[axis]+other.shape[axis]) - start
}

// offsetOf returns where an element of the whole tensor is among the slice's.
func (s Slice) offsetOf(position []int) int {
	offset := 0
	for axis, at := range position {
		offset = offset*s.shape[axis] + at - s.start[axis]
	}
	return offset
}

// runs divides the box that two slices share into runs of elements that are
// consecutive in both. There is a run for each position on the outer axes.
func runs(shared, a, b Slice) (outerAxes, length int) {
	outerAxes, length = len(shared.shape), 1
	for outerAxes > 0 {
		outerAxes--
		size := shared.shape[outerAxes]
		length *= size
		if size != a.shape[outerAxes] || size != b.shape[outerAxes] {
			break
		}
	}
	return outerAxes, length
}

// copyShared copies the elements that two overlapping slices share, between tensors that hold those slices.
func copyShared(dst *tensor.Tensor, to Slice, src *tensor.Tensor, from Slice, guard Guard) error {
	shared := to.intersect(from)
	outerAxes, length := runs(shared, to, from)
	position := slices.Clone(shared.start)
	for range shared.shape[:outerAxes].Size() {
		at, source := to.offsetOf(position), from.offsetOf(position)
		for done := 0; done < length; done += chunkBytes {
			if err := guard.poll(); err != nil {
				return err
			}
			tensor.Copy(dst, at+done, src, source+done, min(length-done, chunkBytes))
		}
		for axis := outerAxes - 1; axis >= 0; axis-- {
			if position[axis]++; position[axis] < shared.start[axis]+shared.shape[axis] {
				break
			}
			position[axis] = shared.start[axis]
		}
	}
	return nil
}
