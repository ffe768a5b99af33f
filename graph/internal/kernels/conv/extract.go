package conv

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func patchOps() []op.Op {
	return []op.Op{{
		Signature: "ExtractImagePatches(images: T) -> (patches: T) " +
			"{ksizes: list(int) >= 4, strides: list(int) >= 4, rates: list(int) >= 4, padding: SAME|VALID}",
		Shape: patchesShape, Kernel: extractPatches, NodeCost: patchesCost,
	}}
}

// readPatching returns how the window moves, and its height and width.
func readPatching(n *op.Node) (s *sliding, window []int, err error) {
	if s, err = readSliding(n); err != nil {
		return nil, nil, err
	}
	if s.dilations, err = s.readLengths(n, "rates"); err != nil {
		return nil, nil, err
	}
	if window, err = s.readLengths(n, "ksizes"); err != nil {
		return nil, nil, err
	}
	if !onlySpatial(window, 1) || !onlySpatial(s.strides, 1) || !onlySpatial(s.dilations, 1) {
		return nil, nil, errs.New(codes.Unimplemented, "ksizes, strides and rates must be 1 for the batch and the channels")
	}
	return s, window[1:3], nil
}

func patchesShape(in *op.Inference) error {
	s, window, err := readPatching(in.Node)
	if err != nil {
		return err
	}
	image, err := s.knownImage(in, 0)
	if err != nil {
		return err
	}
	g, err := s.over(image, window)
	if err == nil {
		s.inferImage(in, g.appendShape(nil, max(g.taps()*g.channels, tensor.Unknown)))
	}
	return err
}

// extractPatches takes each pixel as bytes, and so serves every type whose zero is all zeros.
func extractPatches(n *op.Node) (op.Kernel, error) {
	s, window, err := readPatching(n)
	if err != nil {
		return nil, err
	}
	dtype := n.Type("T")
	if !dtype.IsPlain() {
		return nil, kernelutil.Unsupported("T", dtype)
	}
	return func(c *op.Context) error {
		g, err := s.over(c.Inputs[0].Shape(), window)
		if err != nil {
			return err
		}
		if err := (tensor.Shape{g.taps(), g.channels}).Check(); err != nil {
			return err
		}
		output := c.NewOutput(0, dtype, g.appendShape(nil, g.taps()*g.channels)).Bytes()
		if len(output) == 0 {
			return nil
		}
		g.reserveTaps(c)
		g.channels *= dtype.Size()
		p, width := patches[byte]{convolution{geometry: g, depth: g.channels}, c.Inputs[0].Bytes(), 0}, g.taps()*g.channels
		return c.Parallel(g.outputs(), width, func(first, end int) {
			p.gather(output[first*width:end*width], gemm.Block{Row: first, Rows: end - first, Cols: width})
		})
	}, nil
}
