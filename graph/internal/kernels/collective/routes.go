package collective

import "github.com/tensortroupe/troupe/graph/tensor"

// route is a pattern in which n members pass tensors.
type route int

const (
	direct route = iota // each to each: one hop, but n² messages
	tree                // up a binomial tree and down again: 2 log n hops, and 2n messages
	ring                // chunks go round: 2n hops, but nobody sends more than twice the tensor
)

const (
	fewMembers = 4
	// ringChunk is the fewest elements for which a chunk's transfer outweighs its hop.
	ringChunk = 1 << 13
)

// route chooses by what all the members agree on.
func (m *member) route(elements int) route {
	switch {
	case m.size > 1 && elements/m.size >= ringChunk:
		return ring
	case m.size <= fewMembers:
		return direct
	}
	return tree
}

// lendToAll lends each other member its part. A loan's tag is its lender's rank.
func (m *member) lendToAll(partFor func(rank int) *tensor.Tensor) {
	for i := 1; i < m.size; i++ {
		to := m.wrap(m.rank + i)
		m.lend(to, m.rank, partFor(to))
	}
}

// exchange fills each chunk of out with the part that the member of that rank has for this one.
func (m *member) exchange(out *tensor.Tensor, partFor func(rank int) *tensor.Tensor) error {
	m.lendToAll(partFor)
	if err := m.copyAll(m.chunk(out, m.rank), partFor(m.rank)); err != nil {
		return err
	}
	for i := 1; i < m.size; i++ {
		from := m.wrap(m.rank - i)
		if err := m.fetch(from, from, m.chunk(out, from)); err != nil {
			return err
		}
	}
	return nil
}

// reduceDirectly merges into out the parts that all the members have for this one, in order of rank.
func (m *member) reduceDirectly(r reduction, out *tensor.Tensor, partFor func(rank int) *tensor.Tensor) error {
	m.lendToAll(partFor)
	for from := range m.size {
		take := func(part *tensor.Tensor) error {
			if from > 0 {
				return r.merge(m.Context, out, out, part)
			}
			return m.copyAll(out, part)
		}
		var err error
		if from == m.rank {
			err = take(partFor(from))
		} else {
			err = m.borrow(from, from, out, take)
		}
		if err != nil {
			return err
		}
	}
	return r.finish(m.Context, out, m.size)
}

// reduceOnRing passes each chunk once round the ring to be merged, and once more
// to be copied. Out may be in: a chunk that was lent is next overwritten by its
// final value, which can't exist until the loan has been used.
func (m *member) reduceOnRing(r reduction, out, in *tensor.Tensor) error {
	next, previous := m.wrap(m.rank+1), m.wrap(m.rank-1)
	partial := m.chunk(in, m.rank)
	for hop := 1; hop < m.size; hop++ {
		m.lend(next, hop, partial)
		partial = m.chunk(out, m.rank-hop)
		if err := m.mergeFrom(r, previous, hop, partial, m.chunk(in, m.rank-hop)); err != nil {
			return err
		}
	}
	if err := r.finish(m.Context, partial, m.size); err != nil {
		return err
	}
	return m.gatherOnRing(out, next)
}

// gatherOnRing completes out, of which this member has the given chunk, and the next member the next.
func (m *member) gatherOnRing(out *tensor.Tensor, own int) error {
	for hop := range m.size - 1 {
		m.lend(m.wrap(m.rank+1), m.size+hop, m.chunk(out, own-hop))
		if err := m.fetch(m.wrap(m.rank-1), m.size+hop, m.chunk(out, own-hop-1)); err != nil {
			return err
		}
	}
	return nil
}

// span returns how many places the subtree at a place in the binomial tree would
// cover if the group were endless: the place's lowest set bit. Its parent is that
// far before it, and its children are after it at each smaller power of two.
func (m *member) span(place int) int {
	span := 1
	for span < m.size && place&span == 0 {
		span *= 2
	}
	return span
}

// downward is the tag of a loan to a child. One to a parent has the child's rank, which is never 0.
const downward = 0

// spread copies the root's t into every other member's.
func (m *member) spread(t *tensor.Tensor, root int) error {
	place := m.wrap(m.rank - root)
	span := m.span(place)
	if place != 0 {
		if err := m.fetch(m.wrap(m.rank-span), downward, t); err != nil {
			return err
		}
	}
	for step := span / 2; step > 0; step /= 2 { // The deepest subtree starts first.
		if place+step < m.size {
			m.lend(m.wrap(m.rank+step), downward, t)
		}
	}
	return nil
}

// reduceOnTree merges towards rank 0, and spreads its result. Out may be in, as on a ring.
func (m *member) reduceOnTree(r reduction, out, in *tensor.Tensor) error {
	span, partial := m.span(m.rank), in
	for step := 1; step < span && m.rank+step < m.size; step *= 2 {
		if err := m.mergeFrom(r, m.rank+step, m.rank+step, out, partial); err != nil {
			return err
		}
		partial = out
	}
	if m.rank != 0 {
		m.lend(m.rank-span, m.rank, partial)
	} else if err := r.finish(m.Context, out, m.size); err != nil {
		return err
	}
	return m.spread(out, 0)
}

// gatherOnTree completes out, of which each member has its own chunk. The ranks
// in a subtree are consecutive, so one view carries all their chunks.
func (m *member) gatherOnTree(out *tensor.Tensor) error {
	subtree := func(rank int) *tensor.Tensor { return m.chunks(out, rank, min(rank+m.span(rank), m.size)) }
	span := m.span(m.rank)
	for step := 1; step < span && m.rank+step < m.size; step *= 2 {
		if err := m.fetch(m.rank+step, m.rank+step, subtree(m.rank+step)); err != nil {
			return err
		}
	}
	if m.rank != 0 {
		m.lend(m.rank-span, m.rank, subtree(m.rank))
	}
	return m.spread(out, 0)
}
