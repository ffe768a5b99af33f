package image

import (
	"cmp"
	"math"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func boxOps() []op.Op {
	const (
		inputs     = "(boxes: T, scores: T, max_output_size: int32, "
		thresholds = "iou_threshold: T_threshold, score_threshold: T_threshold"
		types      = "T: float16|float32 = float32, T_threshold: float16|float32 = float32"
		padAttr    = ", pad_to_max_output_size: bool = false}"
	)
	ops := kernelutil.Versions(op.Op{Shape: suppressedShape, Kernel: kernelutil.ViaFloat32(suppress), Cost: suppressionCost},
		"NonMaxSuppression(boxes: float32, scores: float32, max_output_size: int32) -> (selected_indices: int32) {iou_threshold: float = 0.5}",
		"NonMaxSuppressionV2"+inputs+"iou_threshold: T_threshold) -> (selected_indices: int32) {"+types+"}",
		"NonMaxSuppressionV3"+inputs+thresholds+") -> (selected_indices: int32) {"+types+"}",
		"NonMaxSuppressionV4"+inputs+thresholds+") -> (selected_indices: int32, valid_outputs: int32) {"+types+padAttr,
		"NonMaxSuppressionV5"+inputs+"iou_threshold: T, score_threshold: T, soft_nms_sigma: T) -> "+
			"(selected_indices: int32, selected_scores: T, valid_outputs: int32) {T: float16|float32 = float32"+padAttr)
	return append(ops, op.Op{
		Signature: "CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: int32, " +
			"max_total_size: int32, iou_threshold: float32, score_threshold: float32) -> " +
			"(nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32) " +
			"{pad_per_class: bool = false, clip_boxes: bool = true}",
		Shape: combinedShape, Kernel: suppressByClass, Cost: suppressionCost,
	})
}

// suppressionCost allows for each box being compared with all that may be chosen, and for outputs that are padded to a limit.
func suppressionCost(inputs []*tensor.Tensor) int {
	scores := inputs[1]
	limit, _ := kernelutil.Int(inputs[2], "the limit") // The kernel reports the error.
	padded, boxes := product(limit), scores.Size()
	if scores.Rank() == 3 && len(inputs) == 6 && inputs[3].DType() == tensor.Int32 { // by image, box and class
		total, _ := kernelutil.Int(inputs[3], "max_total_size")
		padded, boxes = product(scores.Shape()[0], total, 6), scores.Shape()[1]
	}
	return 8*kernelutil.Linear(inputs) + kernelutil.BoundedCost(max(padded+product(scores.Size(), min(limit, boxes)), 0))
}

// read sets the limit, and as many as are given of the two thresholds and sigma.
func (s *suppression) read(limit *tensor.Tensor, settings []*tensor.Tensor) (err error) {
	if s.limit, err = kernelutil.Count(limit, "the number of boxes to choose"); err != nil {
		return err
	}
	names, fields := [...]string{"iou_threshold", "score_threshold", "soft_nms_sigma"}, [...]*float32{&s.maxOverlap, &s.minScore, &s.sigma}
	for i, setting := range settings {
		if *fields[i], err = kernelutil.Scalar[float32](setting, names[i]); err != nil {
			return err
		}
	}
	switch {
	case !(s.maxOverlap >= 0 && s.maxOverlap <= 1):
		return errs.Invalid("iou_threshold must be in [0, 1], but is %v", s.maxOverlap)
	case !(s.sigma >= 0):
		return errs.Invalid("soft_nms_sigma must be at least 0, but is %v", s.sigma)
	}
	return nil
}

func suppressedShape(in *op.Inference) error {
	length := kernelutil.KnownCount(in.Inputs[2])
	if !in.Bool("pad_to_max_output_size") {
		length = tensor.Unknown
	}
	for i := range in.Outputs {
		in.Outputs[i].Shape = tensor.Ranked(length)
	}
	if last := len(in.Outputs) - 1; last > 0 {
		in.Outputs[last].Shape = tensor.Ranked()
	}
	return nil
}

// suppress serves all five versions, each of which adds inputs or outputs to the last.
func suppress(n *op.Node) (op.Kernel, error) {
	defaults, pad := suppression{maxOverlap: n.Float("iou_threshold"), minScore: -math.MaxFloat32}, n.Bool("pad_to_max_output_size")
	return func(c *op.Context) error {
		s, boxes, scores := defaults, c.Inputs[0], c.Inputs[1]
		if err := s.read(c.Inputs[2], c.Inputs[3:]); err != nil {
			return err
		}
		if scores.Rank() != 1 || !boxes.Shape().Equal(tensor.Shape{scores.Size(), 4}) {
			return errs.Invalid("boxes and scores must have shapes [n,4] and [n], but have %v and %v", boxes.Shape(), scores.Shape())
		}
		chosen := s.choose(c, scores.Size(), tensor.MustData[float32](boxes), 4, tensor.MustData[float32](scores), 1)
		length := len(chosen)
		if pad {
			length = s.limit
		}
		indices := zeros[int32](c, 0, length)
		for i, found := range chosen {
			indices[i] = found.index
		}
		if c.Outputs() == 3 {
			lowered := zeros[float32](c, 1, length)
			for i, found := range chosen {
				lowered[i] = found.score
			}
		}
		if last := c.Outputs() - 1; last > 0 {
			op.Output[int32](c, last, nil)[0] = int32(len(chosen))
		}
		return nil
	}, nil
}

func zeros[T tensor.Element](c *op.Context, output int, dims ...int) []T {
	data := op.Output[T](c, output, dims)
	clear(data)
	return data
}

func combinedShape(in *op.Inference) error {
	scores, err := in.InputOfRank(1, 3)
	images := scores.Dim(0)
	length, known := in.Inputs[3].Int()
	if in.Bool("pad_per_class") {
		perClass, _ := in.Inputs[2].Int()
		known = known && perClass > 0
		length = min(length, perClass*scores.Dim(2))
	}
	if !known || length < 0 {
		length = tensor.Unknown
	}
	return cmp.Or(err, kernelutil.SetShapes(in, tensor.Ranked(images, length, 4), tensor.Ranked(images, length), tensor.Ranked(images, length), tensor.Ranked(images)))
}

func suppressByClass(n *op.Node) (op.Kernel, error) {
	padPerClass, clip := n.Bool("pad_per_class"), n.Bool("clip_boxes")
	return func(c *op.Context) error {
		s := suppression{ignoresNaN: true}
		if err := s.read(c.Inputs[2], c.Inputs[4:]); err != nil {
			return err
		}
		length, err := kernelutil.Int(c.Inputs[3], "max_total_size")
		if err != nil {
			return err
		}
		if s.limit == 0 || length <= 0 {
			return errs.Invalid("max_output_size_per_class and max_total_size must be positive, but are %d and %d", s.limit, length)
		}
		b, shape := c.Inputs[0].Shape(), c.Inputs[1].Shape()
		if len(b) != 4 || len(shape) != 3 || !b[:2].Equal(shape[:2]) || b[2] != 1 && b[2] != shape[2] || b[3] != 4 {
			return errs.Invalid("boxes and scores must have shapes [batch,n,1 or classes,4] and [batch,n,classes], but have %v and %v", b, shape)
		}
		images, count, classes, variants := shape[0], shape[1], shape[2], b[2]
		if padPerClass {
			length = min(length, s.limit*min(classes, length))
		}
		boxes, scores := tensor.MustData[float32](c.Inputs[0]), tensor.MustData[float32](c.Inputs[1])
		outBoxes, outScores := zeros[float32](c, 0, images, length, 4), zeros[float32](c, 1, images, length)
		outClasses, valid := zeros[float32](c, 2, images, length), zeros[int32](c, 3, images)
		if len(scores) == 0 {
			return nil
		}
		for image := range images {
			boxesOf := func(class int) []float32 { return boxes[(image*count*variants+class%variants)*4:] }
			chosen, err := s.chooseByClass(c, count, boxesOf, 4*variants, scores[image*count*classes:], classes)
			if err != nil {
				return err
			}
			valid[image] = int32(min(len(chosen), length))
			for i, found := range chosen[:valid[image]] {
				at := image*length + i
				outScores[at], outClasses[at] = found.score, float32(found.class)
				for k, edge := range boxesOf(int(found.class))[int(found.index)*4*variants:][:4] {
					if clip {
						edge = min(max(edge, 0), 1)
					}
					outBoxes[4*at+k] = edge
				}
			}
		}
		return nil
	}, nil
}

// chooseByClass chooses among n boxes for each class apart, and returns them all, the best first.
func (s suppression) chooseByClass(c *op.Context, n int, boxesOf func(class int) []float32, boxStride int, scores []float32, classes int) ([]candidate, error) {
	byClass := op.Scratch[[]candidate](c, classes)
	if err := share(c, classes, 32*n, func(_, class int) {
		byClass[class] = s.choose(c, n, boxesOf(class), boxStride, scores[class:], classes)
	}); err != nil {
		return nil, err
	}
	var all []candidate
	for class, chosen := range byClass {
		for _, found := range chosen {
			found.class = int32(class)
			all = kernelutil.Append(c, all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		c.Poll()
		return cmp.Compare(b.score, a.score)
	})
	return all, nil
}
