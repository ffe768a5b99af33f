package formula

import "slices"

// layout is how the nodes of a pass need its elements to be arranged.
//
// A pass sees them as an array whose axes end at the cuts, so that every operand has one stride along each axis.
// The innermost two are the columns and the rows. Each node has either an element for each of the pass's, or one for each row.
type layout struct {
	size     int
	cuts     []int // each divides the next, and the last is the size
	leading  []int // the first cuts must be these
	tileRows int   // if a chunked reduction has fixed it
}

// layoutOf returns what a node needs by itself.
func layoutOf(n *node) layout {
	l := layout{size: n.size * max(n.width, 1)}
	switch {
	case n.isChunked() && n.inner > 1:
		l = layout{size: n.operands[0].size, leading: []int{n.inner, n.inner * n.length}, tileRows: n.chunk}
	case n.isChunked():
		l = layout{size: n.operands[0].size, leading: []int{n.length}, tileRows: 1}
	case n.width > 0:
		l.leading = []int{n.width}
	}
	cuts := append([]int{l.size}, l.leading...)
	for i := 0; n.function != nil && i < len(n.operands); i++ {
		for _, s := range n.operands[i].spans {
			cuts = append(cuts, s.low*max(n.width, 1), s.high*max(n.width, 1))
		}
	}
	l.cuts = sortCuts(cuts)
	return l
}

func sortCuts(cuts []int) []int {
	slices.Sort(cuts)
	if cuts = slices.Compact(cuts); len(cuts) > 1 && cuts[0] == 1 {
		return cuts[1:]
	}
	return cuts
}

// merge returns the layout that suits both, if there is one.
func (l layout) merge(other layout) (_ layout, ok bool) {
	if l.size != other.size || l.tileRows != other.tileRows && min(l.tileRows, other.tileRows) > 0 {
		return l, false
	}
	l.cuts, l.tileRows = sortCuts(slices.Concat(l.cuts, other.cuts)), max(l.tileRows, other.tileRows)
	for i, cut := range l.cuts[1:] {
		if cut%l.cuts[i] != 0 {
			return l, false
		}
	}
	for _, leading := range [][]int{l.leading, other.leading} {
		if !slices.Equal(l.cuts[:len(leading)], leading) {
			return l, false
		}
	}
	l.leading = l.cuts[:max(len(l.leading), len(other.leading))]
	return l, true
}

// schedule puts each node that an output needs in the latest pass that can have it, and returns the passes in order.
// If last is not nil, it is the layout that the last one starts with.
func (b *builder) schedule(outputs []Value, last *layout) []*pass {
	var passes []*pass // from the last
	if last != nil {
		passes = append(passes, &pass{layout: *last})
	}
	for _, n := range slices.Backward(b.nodes) {
		if len(n.operands) == 0 || len(n.users) == 0 && !slices.ContainsFunc(outputs, func(x Value) bool { return x.node == n }) {
			continue
		}
		first, own := 0, layoutOf(n)
		for _, user := range n.users {
			first = max(first, slices.Index(passes, user.pass))
		}
		if i := slices.IndexFunc(passes[first:], func(p *pass) bool { return p.admit(n, own) }); i >= 0 {
			n.pass = passes[first+i]
		} else {
			n.pass = &pass{layout: own}
			passes = append(passes, n.pass)
		}
		n.pass.nodes = append(n.pass.nodes, n)
		for _, operand := range n.operands {
			operand.users = append(operand.users, n)
		}
	}
	for _, p := range passes {
		slices.Reverse(p.nodes)
	}
	slices.Reverse(passes)
	return passes
}

// admit changes the pass's layout to suit a node too, if that can be done.
func (p *pass) admit(n *node, own layout) bool {
	for _, user := range n.users {
		if user.pass == p && slices.ContainsFunc(user.operands, func(e edge) bool { return e.node == n && !e.isInBlock(user) }) {
			return false
		}
	}
	merged, ok := p.merge(own)
	if ok {
		p.layout = merged
	}
	return ok
}

// isInBlock reports whether a block of its user needs only the same block of an operand.
func (e edge) isInBlock(user *node) bool {
	switch {
	case e.isChunked():
		return false
	case user.reduction != nil:
		return e.width == 0
	}
	return e.size == user.size || e.width*e.size == user.size && user.width == 0 && (e.size == 1 || slices.Equal(e.spans, []span{{e.width, user.size}}))
}
