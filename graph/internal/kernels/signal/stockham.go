package signal

import "github.com/tensortroupe/troupe/graph/op"

// maxRadix is about the largest prime for which a pass is faster than Bluestein's algorithm.
const maxRadix = 97

// factorize returns the radices of a length's passes, unless one would be over maxRadix.
func factorize(length int) (radices []int, ok bool) {
	for ; length%4 == 0; length /= 4 {
		radices = append(radices, 4)
	}
	for radix := 2; radix <= maxRadix; radix++ {
		for ; length%radix == 0; length /= radix {
			radices = append(radices, radix)
		}
	}
	return radices, length == 1
}

// stockham is the mixed-radix transform that needs no reordering, since each pass writes to another array.
type stockham struct {
	radices      []int
	roots, spare []complex128
}

func (s *stockham) forward(c *op.Context, line []complex128) []complex128 {
	p := pass{from: line, to: s.spare, roots: s.roots, stride: 1}
	for _, radix := range s.radices {
		p.radix, p.count = radix, len(line)/radix
		for first, end := range c.Chunks(p.count, visitCost*radix) {
			switch radix {
			case 2:
				p.radix2(first, end)
			case 3:
				p.radix3(first, end)
			case 4:
				p.radix4(first, end)
			case 5:
				p.radix5(first, end)
			default:
				p.oddRadix(first, end)
			}
		}
		p.from, p.to, p.stride = p.to, p.from, p.stride*radix
	}
	return p.from
}

// pass is count butterflies. Butterfly i reads from[i+k*count] for each k below the radix. Those that
// round down to one multiple of the stride are a group, whose output k is multiplied by roots[k*group].
// Each method does the butterflies first to end-1.
type pass struct {
	from, to, roots      []complex128
	radix, count, stride int
}

func (p *pass) radix2(first, end int) {
	x, n, s := p.from, p.count, p.stride
	for i, group := first, first-first%s; i < end; group += s {
		y, w := p.to[group:], p.roots[group]
		for stop := min(end, group+s); i < stop; i++ {
			y[i], y[i+s] = x[i]+x[i+n], (x[i]-x[i+n])*w
		}
	}
}

func (p *pass) radix3(first, end int) {
	x, n, s, sin := p.from, p.count, p.stride, -imag(p.roots[p.count])
	for i, group := first, first-first%s; i < end; group += s {
		y, w1, w2 := p.to[2*group:], p.roots[group], p.roots[2*group]
		for stop := min(end, group+s); i < stop; i++ {
			sum := x[i+n] + x[i+2*n]
			even, odd := x[i]-scaled(sum, 0.5), timesMinusI(scaled(x[i+n]-x[i+2*n], sin))
			y[i], y[i+s], y[i+2*s] = x[i]+sum, (even+odd)*w1, (even-odd)*w2
		}
	}
}

func (p *pass) radix4(first, end int) {
	x, n, s := p.from, p.count, p.stride
	for i, group := first, first-first%s; i < end; group += s {
		y, w1, w2, w3 := p.to[3*group:], p.roots[group], p.roots[2*group], p.roots[3*group]
		for stop := min(end, group+s); i < stop; i++ {
			a, b, c, d := x[i], x[i+n], x[i+2*n], x[i+3*n]
			a, b, c, d = a+c, b+d, a-c, timesMinusI(b-d)
			y[i], y[i+s], y[i+2*s], y[i+3*s] = a+b, (c+d)*w1, (a-b)*w2, (c-d)*w3
		}
	}
}

func (p *pass) radix5(first, end int) {
	x, n, s := p.from, p.count, p.stride
	cos1, sin1, cos2, sin2 := real(p.roots[n]), -imag(p.roots[n]), real(p.roots[2*n]), -imag(p.roots[2*n])
	for i, group := first, first-first%s; i < end; group += s {
		y, w1, w2, w3, w4 := p.to[4*group:], p.roots[group], p.roots[2*group], p.roots[3*group], p.roots[4*group]
		for stop := min(end, group+s); i < stop; i++ {
			sum1, sum2, gap1, gap2 := x[i+n]+x[i+4*n], x[i+2*n]+x[i+3*n], x[i+n]-x[i+4*n], x[i+2*n]-x[i+3*n]
			even1, odd1 := x[i]+scaled(sum1, cos1)+scaled(sum2, cos2), timesMinusI(scaled(gap1, sin1)+scaled(gap2, sin2))
			even2, odd2 := x[i]+scaled(sum1, cos2)+scaled(sum2, cos1), timesMinusI(scaled(gap1, sin2)-scaled(gap2, sin1))
			y[i] = x[i] + sum1 + sum2
			y[i+s], y[i+2*s], y[i+3*s], y[i+4*s] = (even1+odd1)*w1, (even2+odd2)*w2, (even2-odd2)*w3, (even1-odd1)*w4
		}
	}
}

// oddRadix pairs input k with input radix-k, whose roots are conjugates, and likewise the outputs.
func (p *pass) oddRadix(first, end int) {
	x, n, s, radix := p.from, p.count, p.stride, p.radix
	var sums, gaps [maxRadix/2 + 1]complex128
	for i := first; i < end; i++ {
		group := i - i%s
		y, total := p.to[(radix-1)*group+i:], x[i]
		for k := 1; k <= radix/2; k++ {
			a, b := x[i+k*n], x[i+(radix-k)*n]
			sums[k], gaps[k], total = a+b, timesMinusI(a-b), total+a+b
		}
		y[0] = total
		for j := 1; j <= radix/2; j++ {
			even, odd, turn := x[i], complex128(0), 0
			for k := 1; k <= radix/2; k++ {
				if turn += j * n; turn >= len(x) {
					turn -= len(x)
				}
				even, odd = even+scaled(sums[k], real(p.roots[turn])), odd-scaled(gaps[k], imag(p.roots[turn]))
			}
			y[j*s], y[(radix-j)*s] = (even+odd)*p.roots[j*group], (even-odd)*p.roots[(radix-j)*group]
		}
	}
}
