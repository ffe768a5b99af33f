package jpeg

import "github.com/tensortroupe/troupe/messages/errs"

// converter makes a row of pixels from a row of each component.
type converter func(out []uint8, in [maxComponents][]uint8)

// chooseConverter returns the file's converter, and how many of the components it reads.
func (d *decoder) chooseConverter() (convert converter, inputs int, err error) {
	switch count, gray := len(d.components), d.Channels == 1; {
	case count == 4 && gray:
		return nil, 0, errs.Invalid("channels must be 0 or 3 for a CMYK JPEG, but is 1")
	case count == 4 && !d.adobe:
		return cmykToRGB, 4, nil
	case count == 4 && d.adobeTransform == 0:
		return invertedCMYKToRGB, 4, nil
	case count == 4:
		return ycckToRGB, 4, nil
	case count == 3 && d.isRGB() && gray:
		return rgbToGray, 3, nil
	case gray:
		return func(out []uint8, in [maxComponents][]uint8) { copy(out, in[0]) }, 1, nil
	case count == 1:
		return func(out []uint8, in [maxComponents][]uint8) { interleave(out, in[0], in[0], in[0]) }, 1, nil
	case d.isRGB():
		return func(out []uint8, in [maxComponents][]uint8) { interleave(out, in[0], in[1], in[2]) }, 3, nil
	}
	return yccToRGB, 3, nil
}

// isRGB says whether three components are red, green and blue. The standard leaves that to conventions.
func (d *decoder) isRGB() bool {
	switch {
	case d.jfif:
		return false
	case d.adobe:
		return d.adobeTransform == 0
	}
	return d.components[0].id == 'R' && d.components[1].id == 'G' && d.components[2].id == 'B'
}

func interleave(out, red, green, blue []uint8) {
	for x := startPixels(interleaveRow, out, red, green, blue); x < len(red); x++ {
		out[3*x], out[3*x+1], out[3*x+2] = red[x], green[x], blue[x]
	}
}

// half rounds a sum of JFIF's factors, which have 16 bits of fraction here.
const half = 1 << 15

func yccToRGB(out []uint8, in [maxComponents][]uint8) {
	lumas := in[0]
	blues, reds := in[1][:len(lumas)], in[2][:len(lumas)]
	for x := startPixels(yccRow, out, lumas, blues, reds); x < len(lumas); x++ {
		y, cb, cr, pixel := int32(lumas[x])<<16+half, int32(blues[x])-128, int32(reds[x])-128, out[3*x:3*x+3:3*x+3]
		pixel[0], pixel[1], pixel[2] = clamp((y+91881*cr)>>16), clamp((y-22554*cb-46802*cr)>>16), clamp((y+116130*cb)>>16)
	}
}

func rgbToGray(out []uint8, in [maxComponents][]uint8) {
	for x := range out {
		out[x] = uint8((19595*int(in[0][x]) + 38470*int(in[1][x]) + 7471*int(in[2][x]) + half) >> 16)
	}
}

func cmykToRGB(out []uint8, in [maxComponents][]uint8) {
	interleave(out, in[0], in[1], in[2])
	applyBlack(out, in[3], 0xff, 0xff)
}

// invertedCMYKToRGB is for Adobe's files, in which 0 is full ink.
func invertedCMYKToRGB(out []uint8, in [maxComponents][]uint8) {
	interleave(out, in[0], in[1], in[2])
	applyBlack(out, in[3], 0, 0)
}

func ycckToRGB(out []uint8, in [maxComponents][]uint8) {
	yccToRGB(out, in)
	applyBlack(out, in[3], 0xff, 0)
}

// applyBlack multiplies pixels by a fourth component. A mask of 0xff inverts either side first.
func applyBlack(pixels, black []uint8, pixelMask, blackMask uint8) {
	for i, sample := range pixels {
		pixels[i] = uint8(uint(sample^pixelMask) * uint(black[i/3]^blackMask) / 255)
	}
}
