package jpeg

import "github.com/tensortroupe/troupe/graph/internal/simd"

// upsampler is how a plane grows to the size of the image.
type upsampler struct {
	height, width int // of the plane, without its padding
	down, across  int // how many pixels share a sample
	// Along an axis that doubles, a pixel may take three quarters from its own sample and one from the next nearest.
	blendRows, blendCols bool
}

// chooseBlending turns blending on for the layouts where libjpeg-turbo has it.
func (u *upsampler) chooseBlending() {
	u.blendCols = u.across == 2 && u.down <= 2 && u.width > 2
	u.blendRows = u.down == 2 && (u.across == 1 || u.blendCols)
}

// upsampled returns a component's samples for a row of the image, in the buffer or the plane.
func (p *component) upsampled(y int, buffer []uint8) []uint8 {
	row := func(i int) []uint8 { return p.plane[min(max(i, 0), p.height-1)*p.stride:][:p.width] }
	near := row(y / p.down)
	switch below := y % 2; {
	case p.blendRows && p.blendCols:
		double(buffer, near, row(y/2-1+2*below), 8, 7)
	case p.blendRows:
		blendDown(buffer, near, row(y/2-1+2*below), 1+below)
	case p.blendCols:
		double(buffer, near, near, 4, 8)
	case p.across > 1:
		repeatAcross(buffer, near, p.across)
	default:
		return near
	}
	return buffer
}

func repeatAcross(out, in []uint8, times int) {
	if path != simd.Go && times == 2 && len(in) >= minRow {
		runRow(path, repeatRow, &rowArgs{out: &out[:2*len(in)][0], in: [3]*uint8{&in[0]}, count: len(in)})
		return
	}
	for k := range times {
		for x, sample := range in {
			out[x*times+k] = sample
		}
	}
}

// The blends round up and down in turn, so that they don't brighten the image.

func blendDown(out, near, far []uint8, rounding int) {
	out, far = out[:len(near)], far[:len(near)]
	for x, sample := range near {
		out[x] = uint8((3*int(sample) + int(far[x]) + rounding) >> 2)
	}
}

// double blends two rows, and then along the result. The roundings are in sixteenths, for the even pixels and the odd.
func double(out, near, far []uint8, evenRounding, oddRounding int) {
	last := len(near) - 1
	out, far = out[:2*len(near)], far[:len(near)]
	column := func(x int) int { return 3*int(near[x]) + int(far[x]) }
	left := column(0)
	out[0], out[2*last+1] = uint8((4*left+evenRounding)>>4), uint8((4*column(last)+oddRounding)>>4)
	first := 1
	if path != simd.Go && last > minRow { // The routine does all but the first and last samples.
		rounding := [...]int16{int16(evenRounding), int16(oddRounding)}
		runRow(path, doubleRow, &rowArgs{out: &out[2], in: [3]*uint8{&near[1], &far[1]}, count: last - 1, rounding: rounding})
		out[1] = uint8((3*left + column(1) + oddRounding) >> 4)
		first, left = last, column(last-1)
	}
	for x := first; x < len(near); x++ {
		right := column(x)
		out[2*x-1], out[2*x] = uint8((3*left+right+oddRounding)>>4), uint8((left+3*right+evenRounding)>>4)
		left = right
	}
}
