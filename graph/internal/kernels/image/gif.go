package image

import (
	"image"
	"image/draw"
	"image/gif"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// readGIF draws each frame over the one before, as TensorFlow does whatever the file says of disposal.
func (d decoding) readGIF(contents string) (picture, error) {
	if d.channels != 0 && d.channels != 3 {
		return picture{}, errs.Invalid("channels must be 0 or 3 for a GIF, but is %d", d.channels)
	}
	animation, err := decodeChecked(contents, gif.DecodeConfig, gif.DecodeAll)
	if err != nil {
		return picture{}, err
	}
	frames, width, height := animation.Image, animation.Config.Width, animation.Config.Height
	if !d.animated {
		frames = frames[:1]
	}
	if len(frames)*width*height > maxPixels {
		return picture{}, errs.Invalid("%d frames of %d by %d are over the limit of %d pixels", len(frames), width, height, maxPixels)
	}
	strip := image.NewRGBA(image.Rect(0, 0, width, len(frames)*height))
	for i, frame := range frames {
		if size := height * strip.Stride; i > 0 {
			copy(strip.Pix[i*size:], strip.Pix[(i-1)*size:i*size])
		}
		draw.Draw(strip, frame.Rect.Add(image.Pt(0, i*height)), frame, frame.Rect.Min, draw.Over)
	}
	shape := tensor.Shape{len(frames), height, width, 3}
	if !d.animated {
		shape = shape[1:]
	}
	return picture{shape, func(x, y int) [4]uint16 {
		rgb := strip.RGBAAt(x, y)
		return widen(rgb.R, rgb.G, rgb.B, 0xff)
	}}, nil
}
