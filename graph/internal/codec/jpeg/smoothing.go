package jpeg

// progress has, for the first coefficients in zigzag order, how many low bits are still to come, or unknown.
type progress [10]int8

const unknown = -1

func noProgress() (p progress) {
	for i := range p {
		p[i] = unknown
	}
	return p
}

func (p *component) noteProgress(s *scan, isFirstScan bool) {
	if p.earlier = p.progress; isFirstScan {
		p.earlier = progress{}
	}
	for k := s.first; k <= min(s.last, len(p.progress)-1); k++ {
		p.progress[k] = int8(s.shift)
	}
}

// needsSmoothing says whether a progressive file ended with low frequencies missing that its DC values can estimate.
func (d *decoder) needsSmoothing() bool {
	incomplete := false
	for i := range d.components {
		p := &d.components[i]
		if p.progress[0] == unknown {
			return false
		}
		for k, missing := range p.progress {
			if p.quantizer[zigzag[k]] == 0 {
				return false
			}
			incomplete = incomplete || k > 0 && missing != 0
		}
	}
	return incomplete
}

// stencil weighs, in 256ths, the DC values of the 5×5 blocks around one.
type stencil [5][5]int16

func (s stencil) transposed() (t stencil) {
	for i := range 25 {
		t[i/5][i%5] = s[i%5][i/5]
	}
	return t
}

// These are libjpeg-turbo's extension of T.81's section K.8. They estimate coefficients in zigzag order:
// dcOnlyStencils when no AC coefficient is known, and partialStencils otherwise.
var dcOnlyStencils, partialStencils = func() (dcOnly, partial []stencil) {
	mean := stencil{{-2, -6, -8, -6, -2}, {-6, 6, 42, 6, -6}, {-8, 42, 152, 42, -8}, {-6, 6, 42, 6, -6}, {-2, -6, -8, -6, -2}}
	slope := stencil{{-1, -1, 0, 1, 1}, {-3, 13, 0, -13, 3}, {-3, 38, 0, -38, 3}, {-3, 13, 0, -13, 3}, {-1, -1, 0, 1, 1}}
	curve := stencil{1: {0, 2, -5, 2}, 2: {1, 7, -14, 7, 1}, 3: {0, 2, -5, 2}}
	twist := stencil{{-1, 0, 0, 0, 1}, {0, 9, 0, -9}, {}, {0, -9, 0, 9}, {1, 0, 0, 0, -1}}
	cubic := stencil{1: {0, 1, 0, -1}, 2: {0, 2, 0, -2}, 3: {0, 1, 0, -1}}
	mixed := stencil{1: {0, 1, -3, 1}, 3: {0, -1, 3, -1}}
	dcOnly = []stencil{mean, slope, slope.transposed(), curve.transposed(), twist, curve, cubic, mixed, mixed.transposed(), cubic.transposed()}

	slope, curve = stencil{2: {-7, 50, 0, -50, 7}}, stencil{2: {-1, 13, -24, 13, -1}}
	twist = stencil{{0, -1, 0, 1}, {-1, 10, 0, -10, 1}, {}, {1, -10, 0, 10, -1}, {0, 1, 0, -1}}
	return dcOnly, []stencil{1: slope, slope.transposed(), curve.transposed(), twist, curve}
}()

// smooth replaces the coefficients that a copy of a block lacks with estimates.
func (d *decoder) smooth(b *block, p *component, row, col int) {
	known := p.progress
	if row/p.v > d.lastGoodRow {
		if known = p.earlier; d.scans == 1 {
			known = noProgress()
		}
	}
	around, stencils := d.neighborhood(p, row, col), partialStencils
	estimate := func(k int) int {
		sum, step := 0, int(p.quantizer[zigzag[k]])
		for i := range 25 {
			sum += int(stencils[k][i/5][i%5]) * int(around[i/5][i%5])
		}
		if sum *= int(p.quantizer[0]); sum < 0 {
			return (sum - 128*step) / (256 * step)
		}
		return (sum + 128*step) / (256 * step)
	}
	if known[0] = unknown; known == noProgress() {
		stencils = dcOnlyStencils
		b[0] = int16(estimate(0))
	}
	for k := 1; k < len(stencils); k++ {
		if at := &b[zigzag[k]]; *at == 0 && known[k] != 0 {
			value := estimate(k)
			if known[k] > 0 { // The bits that are known are zeros.
				value = min(max(value, 1-1<<known[k]), 1<<known[k]-1)
			}
			*at = int16(value)
		}
	}
}

// neighborhood returns the DC values around a block, with the edges repeated.
func (d *decoder) neighborhood(p *component, row, col int) (around stencil) {
	// libjpeg-turbo finds the top and bottom as if every row of MCUs were as tall as this one.
	mcuRow := row / p.v
	tall := min(p.v, p.rows-mcuRow*p.v)
	own := mcuRow*tall + row%p.v
	for y := range 5 {
		down := min(max(y-2, -own), d.mcuRows*tall-1-own)
		for x := range 5 {
			around[y][x] = p.block(row+down, min(max(col+x-2, 0), p.cols-1))[0]
		}
	}
	return around
}
