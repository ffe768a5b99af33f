package conv

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxLength bounds every length along an axis, as in TensorFlow, so that no product of two overflows.
const maxLength = math.MaxInt32

// sliding is how a node's attributes move its window. Each list has an entry for
// every axis of an image, with the channels last whatever the node's format.
type sliding struct {
	rank               int
	channelsFirst      bool
	same               bool // pad so that only the strides shrink the image
	strides, dilations []int
	before, after      []int // explicit padding
}

// readSliding reads the attributes of an op on images. Its format names each axis, and is NHWC if it has none.
func readSliding(n *op.Node) (*sliding, error) {
	format := cmp.Or(n.Str("data_format"), "NHWC")
	rank := len(format)
	if format == "NCHW_VECT_C" {
		return nil, errs.Invalid("there is no kernel for data_format %s; use NHWC or NCHW", format)
	}
	s := &sliding{
		rank: rank, channelsFirst: strings.HasPrefix(format, "NC"), same: n.Str("padding") == "SAME",
		dilations: slices.Repeat([]int{1}, rank), before: make([]int, rank), after: make([]int, rank),
	}
	var err error
	if s.strides, err = s.readLengths(n, "strides"); err != nil {
		return nil, err
	}
	if n.Attrs["dilations"] != nil {
		if s.dilations, err = s.readLengths(n, "dilations"); err != nil {
			return nil, err
		}
	}
	return s, s.readPadding(n)
}

func (s *sliding) readLengths(n *op.Node, name string) ([]int, error) {
	lengths := n.Ints(name)
	if len(lengths) != s.rank || slices.Min(lengths) < 1 || slices.Max(lengths) > maxLength {
		return nil, errs.Invalid("%s must be %d numbers from 1 to %d, but is %v", name, s.rank, maxLength, lengths)
	}
	return s.toChannelsLast(lengths), nil
}

func (s *sliding) readPadding(n *op.Node) error {
	pads := n.Ints("explicit_paddings")
	if n.Str("padding") != "EXPLICIT" {
		if len(pads) > 0 {
			return errs.Invalid("explicit_paddings must be empty when padding is %s", n.Str("padding"))
		}
		return nil
	}
	if len(pads) != 2*s.rank || slices.Min(pads) < 0 || slices.Max(pads) > maxLength {
		return errs.Invalid("explicit_paddings must be %d numbers from 0 to %d, but is %v", 2*s.rank, maxLength, pads)
	}
	for i := range s.rank {
		s.before[i], s.after[i] = pads[2*i], pads[2*i+1]
	}
	s.before, s.after = s.toChannelsLast(s.before), s.toChannelsLast(s.after)
	if !onlySpatial(s.before, 0) || !onlySpatial(s.after, 0) {
		return errs.Invalid("explicit_paddings %v can't pad the batch or the channels", pads)
	}
	return nil
}

// readFilterSliding is readSliding for a convolution. TensorFlow's ops differ in
// the code with which they refuse to stride over images or channels.
func readFilterSliding(n *op.Node, refusal codes.Code) (*sliding, error) {
	s, err := readSliding(n)
	if err == nil && (!onlySpatial(s.strides, 1) || !onlySpatial(s.dilations, 1)) {
		return nil, errs.New(refusal, "strides and dilations must be 1 for the batch and the channels")
	}
	return s, err
}

// onlySpatial reports whether the entries for the batch and the channels are neutral.
func onlySpatial(list []int, neutral int) bool {
	return list[0] == neutral && list[len(list)-1] == neutral
}

func (s *sliding) toChannelsLast(list []int) []int {
	if !s.channelsFirst {
		return list
	}
	return slices.Concat(list[:1], list[2:], list[1:2])
}

func (s *sliding) toOwnFormat(list []int) []int {
	if !s.channelsFirst {
		return list
	}
	return slices.Concat(list[:1], list[len(list)-1:], list[1:len(list)-1])
}

// withAttrs returns a copy of a node with some attributes added or replaced.
func withAttrs(n *op.Node, namesAndValues ...any) *op.Node {
	changed := *n
	changed.Attrs = maps.Clone(n.Attrs)
	maps.Copy(changed.Attrs, op.With(namesAndValues...))
	return &changed
}

// checkRank checks the rank of an image or a filter. The error calls it what.
func (s *sliding) checkRank(what string, dims []int) error {
	if len(dims) != s.rank {
		return errs.Invalid("%s must have rank %d, but has shape %v", what, s.rank, tensor.Ranked(dims...))
	}
	return nil
}

// over places a window on images whose channels are last. Any size may be unknown.
func (s *sliding) over(image, window []int) (geometry, error) {
	if err := s.checkRank("the input", image); err != nil {
		return geometry{}, err
	}
	g := geometry{rank: s.rank, images: image[0], channels: image[s.rank-1], axes: [...]axis{unitAxis, unitAxis, unitAxis}}
	for i := range g.spatial() {
		var err error
		if g.spatial()[i], err = s.along(i+1, image[i+1], window[i]); err != nil {
			return geometry{}, err
		}
	}
	return g, nil
}

func (s *sliding) along(i, in, taps int) (axis, error) {
	a := axis{in: in, out: tensor.Unknown, taps: taps, stride: s.strides[i], dilation: s.dilations[i], before: s.before[i]}
	reach := (taps-1)*a.dilation + 1
	switch {
	case in > maxLength || taps > maxLength:
		return a, errs.Invalid("an image of length %d or a window of length %d is over the limit of %d", in, taps, maxLength)
	case in == tensor.Unknown:
	case s.same:
		a.out = ceilDiv(in, a.stride)
		a.before = max((a.out-1)*a.stride+reach-in, 0) / 2
	case taps != tensor.Unknown:
		// The division rounds towards zero, so a window that is a little too long gives an empty output.
		padded := in + a.before + s.after[i]
		if a.out = (padded - reach + a.stride) / a.stride; a.out < 0 {
			return a, errs.Invalid("the output size would be negative: a window of length %d doesn't fit an image of length %d", reach, padded)
		}
	}
	return a, nil
}

// knownImage returns what is known of the shape of an input that holds images, with the channels last.
func (s *sliding) knownImage(in *op.Inference, i int) ([]int, error) {
	shape, err := in.InputOfRank(i, s.rank)
	if err != nil {
		return nil, err
	}
	return s.toChannelsLast(shape.Dims), nil
}

// inferImage sets the output's shape from one whose channels are last.
func (s *sliding) inferImage(in *op.Inference, dims []int) {
	in.Outputs[0].Shape = tensor.Ranked(s.toOwnFormat(dims)...)
}

func ceilDiv(n, by int) int { return (n + by - 1) / by }
