package jpeg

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
		blendBoth(buffer, near, row(y/2-1+2*below))
	case p.blendRows:
		blendDown(buffer, near, row(y/2-1+2*below), 1+below)
	case p.blendCols:
		blendAcross(buffer, near)
	case p.across > 1:
		repeatAcross(buffer, near, p.across)
	default:
		return near
	}
	return buffer
}

func repeatAcross(out, in []uint8, times int) {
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

func blendAcross(out, in []uint8) {
	left := int(in[0])
	out[0] = in[0]
	for x := 1; x < len(in); x++ {
		right := int(in[x])
		out[2*x-1], out[2*x] = uint8((3*left+right+2)>>2), uint8((left+3*right+1)>>2)
		left = right
	}
	out[2*len(in)-1] = uint8(left)
}

func blendBoth(out, near, far []uint8) {
	far = far[:len(near)]
	left := 3*int(near[0]) + int(far[0])
	out[0] = uint8((4*left + 8) >> 4)
	for x := 1; x < len(near); x++ {
		right := 3*int(near[x]) + int(far[x])
		out[2*x-1], out[2*x] = uint8((3*left+right+7)>>4), uint8((left+3*right+8)>>4)
		left = right
	}
	out[2*len(near)-1] = uint8((4*left + 7) >> 4)
}
