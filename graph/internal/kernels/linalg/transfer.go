package linalg

import (
	"cmp"
	"slices"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
)

// loop is count steps, each of so many elements in a source and in a target.
// A loop that doesn't move in the target sums.
type loop struct{ count, from, to int }

// transfer is a nest of two or more loops, outermost first, that brings elements from
// a source to a target. So it transposes, sums, and reads or writes diagonals.
type transfer []loop

// transferOf joins the loops that continue one another. Those that sum must come last.
func transferOf(loops []loop) transfer {
	var t transfer
	for _, l := range loops {
		if last := len(t) - 1; last >= 0 && t[last].from == l.count*l.from && t[last].to == l.count*l.to {
			t[last] = loop{t[last].count * l.count, l.from, l.to}
		} else {
			t = append(t, l)
		}
	}
	for len(t) < 2 {
		t = slices.Insert(t, 0, loop{1, 1, 1})
	}
	return t
}

// packing returns the transfer that lays out a tensor's kept indices in order, with no gaps.
func packing(kept, summed []index, t int) transfer {
	var loops []loop
	for n, i := range kept {
		loops = append(loops, loop{i.size, i.strides[t], count(kept[n+1:])})
	}
	for _, i := range summed {
		loops = append(loops, loop{i.size, i.strides[t], 0})
	}
	return transferOf(loops)
}

// inverse returns the transfer that puts back what t packs, writing in the order of memory.
func (t transfer) inverse() transfer {
	var loops []loop
	for _, l := range t {
		if l.count > 1 {
			loops = append(loops, loop{l.count, l.to, l.from})
		}
	}
	slices.SortFunc(loops, func(a, b loop) int { return cmp.Compare(b.to, a.to) })
	return transferOf(loops)
}

func (t transfer) steps() int {
	n := 1
	for _, l := range t {
		n *= l.count
	}
	return n
}

// runTransfer sets every element of the target. One that the loops don't reach is 0.
func runTransfer[T kernelutil.Number](c *op.Context, t transfer, target, source []T) error {
	outer, steps := t[0], t.steps()
	if steps != len(target) || t[len(t)-1].to == 0 {
		clear(target)
	}
	if outer.to == 0 || !kernelutil.WorthSharing(steps, 1) {
		walk(c, outer, t[1:], target, source)
		return nil
	}
	return c.Parallel(outer.count, steps/outer.count, func(first, end int) {
		walk(c, loop{end - first, outer.from, outer.to}, t[1:], target[first*outer.to:], source[first*outer.from:])
	})
}

func walk[T kernelutil.Number](c *op.Context, outer loop, rest []loop, target, source []T) {
	inner := rest[0]
	for i := range outer.count {
		c.Poll()
		to, from := target[i*outer.to:], source[i*outer.from:]
		switch {
		case len(rest) > 1:
			walk(c, inner, rest[1:], to, from)
		case inner.to == 0:
			to[0] += sum(c, from, inner.count, inner.from)
		case inner.to == 1 && inner.from == 1:
			copy(to[:inner.count], from)
		default:
			for j := range inner.count {
				to[j*inner.to] = from[j*inner.from]
			}
		}
	}
}

// sum adds n elements that are stride apart. It halves long runs, which keeps rounding errors small.
func sum[T kernelutil.Number](c *op.Context, x []T, n, stride int) (total T) {
	if half := n / 2; half > 64 {
		c.Poll()
		return sum(c, x, half, stride) + sum(c, x[half*stride:], n-half, stride)
	}
	for i := range n {
		total += x[i*stride]
	}
	return total
}
