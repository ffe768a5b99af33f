package image

import (
	"cmp"
	"image"
	"image/color"
	"image/jpeg"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// readJPEG is accurate whatever the dct_method. The format leaves the rounding to each decoder,
// so its pixels differ from TensorFlow's by a few levels.
func (d decoding) readJPEG(contents string) (picture, error) {
	if d.channels == 4 {
		return picture{}, errs.Invalid("channels must be 0, 1 or 3 for a JPEG, but is 4")
	}
	decoded, err := decodeChecked(contents, jpeg.DecodeConfig, jpeg.Decode)
	if err != nil {
		return picture{}, err
	}
	size, own := decoded.Bounds().Size(), 3
	if decoded.ColorModel() == color.GrayModel {
		own = 1
	}
	p := picture{tensor.Shape{size.Y, size.X, cmp.Or(d.channels, own)}, d.jpegPixels(decoded)}
	if d.ratio > 1 {
		return shrunk(p, d.ratio), nil
	}
	return p, nil
}

func (d decoding) jpegPixels(decoded image.Image) func(x, y int) [4]uint16 {
	planes, isPlanar := decoded.(*image.YCbCr)
	switch {
	case isPlanar && d.channels == 1:
		return func(x, y int) [4]uint16 { return widen(planes.Y[planes.YOffset(x, y)], 0, 0, 0xff) }
	case isPlanar:
		return func(x, y int) [4]uint16 {
			sample := planes.YCbCrAt(x, y)
			if d.smooth {
				sample.Cb, sample.Cr = smoothChroma(planes, x, y)
			}
			r, g, b := color.YCbCrToRGB(sample.Y, sample.Cb, sample.Cr)
			return widen(r, g, b, 0xff)
		}
	}
	return func(x, y int) [4]uint16 {
		at := decoded.At(x, y)
		if d.channels == 1 {
			at = color.GrayModel.Convert(at)
		}
		r, g, b, a := at.RGBA()
		return [4]uint16{uint16(r), uint16(g), uint16(b), uint16(a)}
	}
}

// smoothChroma, along an axis where two pixels share a colour, takes a quarter from the nearer neighbouring pair.
func smoothChroma(p *image.YCbCr, x, y int) (cb, cr uint8) {
	otherX, otherY, ratio := x, y, p.SubsampleRatio
	if ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422 {
		otherX = min(max(x-1+x%2*2, 0), p.Rect.Max.X-1)
	}
	if ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440 {
		otherY = min(max(y-1+y%2*2, 0), p.Rect.Max.Y-1)
	}
	own, beside, under, far := p.COffset(x, y), p.COffset(otherX, y), p.COffset(x, otherY), p.COffset(otherX, otherY)
	mix := func(plane []uint8) uint8 {
		return uint8((9*int(plane[own]) + 3*int(plane[beside]) + 3*int(plane[under]) + int(plane[far]) + 8) / 16)
	}
	return mix(p.Cb), mix(p.Cr)
}

// shrunk averages squares of pixels.
func shrunk(p picture, ratio int) picture {
	height, width := p.shape[0], p.shape[1]
	return picture{tensor.Shape{(height + ratio - 1) / ratio, (width + ratio - 1) / ratio, p.shape[2]}, func(x, y int) (mean [4]uint16) {
		var sums [4]int
		for i := range ratio * ratio {
			for channel, sample := range p.pixel(min(x*ratio+i%ratio, width-1), min(y*ratio+i/ratio, height-1)) {
				sums[channel] += int(sample)
			}
		}
		for channel, sum := range sums {
			mean[channel] = uint16(sum / (ratio * ratio))
		}
		return mean
	}}
}
