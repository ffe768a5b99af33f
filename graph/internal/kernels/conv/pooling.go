package conv

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// pooling is a pool's attributes.
type pooling struct {
	*sliding
	size []int // of the window, along every axis
}

// readPooling reads the attributes of a pool. Only some may pool channels in place of pixels.
func readPooling(n *op.Node, mayPoolChannels bool) (pooling, error) {
	s, err := readSliding(n)
	if err != nil {
		return pooling{}, err
	}
	p := pooling{sliding: s}
	if p.size, err = s.readLengths(n, "ksize"); err != nil {
		return p, err
	}
	switch channels := p.channelsPooled(); {
	case p.size[0] != 1 || s.strides[0] != 1:
		return p, errs.New(codes.Unimplemented, "ksize and strides must be 1 for the batch")
	case channels > 1 && !mayPoolChannels:
		return p, errs.New(codes.Unimplemented, "ksize must be 1 for the channels")
	case channels > 1 && (tensor.Shape(p.size).Size() != channels || s.strides[s.rank-1] != channels):
		return p, errs.New(codes.Unimplemented, "a window over channels must cover one pixel, and be as long as its stride")
	}
	for i, size := range p.size {
		if pad := max(s.before[i], s.after[i]); pad >= size {
			return p, errs.Invalid("padding of %d must be shorter than the window's %d", pad, size)
		}
	}
	return p, nil
}

func (p pooling) channelsPooled() int { return p.size[p.rank-1] }

// place puts the window on images whose channels are last, and appends the output's
// shape. Any size may be unknown.
func (p pooling) place(shape, image []int) (geometry, []int, error) {
	taps := p.channelsPooled()
	if taps == 1 {
		g, err := p.over(image, p.size[1:])
		if err != nil {
			return g, nil, err
		}
		return g, g.appendShape(shape, g.channels), nil
	}
	if err := p.checkRank("the input", image); err != nil {
		return geometry{}, nil, err
	}
	pixels, channels := image[:p.rank-1], image[p.rank-1]
	if channels == tensor.Unknown {
		return geometry{}, append(append(shape, pixels...), tensor.Unknown), nil
	}
	if channels%taps != 0 {
		return geometry{}, nil, errs.New(codes.Unimplemented, "the input's %d channels are not a multiple of the window's %d", channels, taps)
	}
	// Each pixel is taken as an image of one row, whose columns are the channels.
	along := axis{in: channels, out: channels / taps, taps: taps, stride: taps, dilation: 1}
	g := geometry{rank: p.rank, images: tensor.Shape(pixels).Size(), channels: 1, axes: [...]axis{unitAxis, unitAxis, along}}
	return g, append(append(shape, pixels...), along.out), nil
}

func poolShape(in *op.Inference) error {
	p, err := readPooling(in.Node, true)
	if err != nil {
		return err
	}
	image, err := p.knownImage(in, 0)
	if err != nil {
		return err
	}
	_, dims, err := p.place(nil, image)
	if err == nil {
		p.inferImage(in, dims)
	}
	return err
}

// spread zeroes the gradient of a pool's input, and then visits every window to add to it.
func spread[T kernelutil.Real](c *op.Context, g *geometry, output, gradient []T, add func(pixel int, gradient []T, taps []tap)) error {
	return spreadByImages(c, g, output, func(first, end int) {
		for pixel, taps := range g.windows(first, end) {
			if c.Aborted.Load() {
				return
			}
			add(pixel, gradient[pixel*g.channels:][:g.channels], taps)
		}
	})
}

// spreadByImages zeroes the gradient of a pool's input, and has add add that of windows first to end-1.
// Windows overlap, so threads can share the work only by whole images.
func spreadByImages[T kernelutil.Real](c *op.Context, g *geometry, output []T, add func(first, end int)) error {
	if len(output) == 0 || g.outputs() == 0 {
		clear(output)
		return nil
	}
	g.reserveTaps(c)
	err := c.Parallel(g.images, len(output)/g.images*4, func(first, end int) {
		clear(output[first*(len(output)/g.images) : end*(len(output)/g.images)])
		add(first*g.outputsPerImage(), end*g.outputsPerImage())
	})
	if c.Aborted.Load() {
		return op.ErrAborted
	}
	return err
}

// reducer computes output pixels first to end-1.
type reducer[T any] func(c *op.Context, g *geometry, output, input []T, first, end int)

// pool returns the kernel that reduces every window.
func pool[T tensor.Element](n *op.Node, mayPoolChannels bool, reduce reducer[T]) (op.Kernel, error) {
	return poolWith(n, mayPoolChannels, func(c *op.Context, g geometry, output, input []T) error {
		return c.Parallel(g.outputs(), min(g.taps(), len(input))*g.channels, func(first, end int) {
			reduce(c, &g, output, input, first, end)
		})
	})
}

// poolWith returns the kernel that has fill compute any output that is not empty.
func poolWith[T tensor.Element](n *op.Node, mayPoolChannels bool, fill func(c *op.Context, g geometry, output, input []T) error) (op.Kernel, error) {
	p, err := readPooling(n, mayPoolChannels)
	if err != nil {
		return nil, err
	}
	return inFormat[T](p.sliding, imageToImage(), func(c *op.Context) error {
		var room [spatialAxes + 2]int
		g, shape, err := p.place(room[:0], c.Inputs[0].Shape())
		if err != nil {
			return err
		}
		input, output := tensor.MustData[T](c.Inputs[0]), op.Output[T](c, 0, shape)
		if len(output) == 0 {
			return nil
		}
		g.reserveTaps(c)
		return fill(c, g, output, input)
	}), nil
}
