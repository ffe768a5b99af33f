package variant

import "github.com/tensortroupe/troupe/graph/tensor"

// fanout makes a trie's node fill 128 bytes.
const fanout = 15

// trie is a sparse array that never changes: a write copies the path to its
// item, and shares the rest. Index 0 is at the root, and index i > 0 is index
// (i-1)/fanout of child (i-1)%fanout. A nil trie holds nothing.
type trie struct {
	item     *tensor.Tensor
	children [fanout]*trie
}

// trieOf returns the trie of every stride-th item, from the one at first. It calls poll for each.
func trieOf(items []*tensor.Tensor, first, stride int, poll func()) *trie {
	if first >= len(items) {
		return nil
	}
	poll()
	node := trie{item: items[first]}
	for i := 0; i < fanout && first+(i+1)*stride < len(items); i++ {
		node.children[i] = trieOf(items, first+(i+1)*stride, stride*fanout, poll)
	}
	if node == (trie{}) { // Unset items take no memory.
		return nil
	}
	return new(node)
}

func (t *trie) at(i int) *tensor.Tensor {
	for ; t != nil; i = (i - 1) / fanout {
		if i == 0 {
			return t.item
		}
		t = t.children[(i-1)%fanout]
	}
	return nil
}

func (t *trie) with(i int, item *tensor.Tensor) *trie {
	changed := new(trie)
	if t != nil {
		*changed = *t
	}
	if i == 0 {
		changed.item = item
	} else {
		child := &changed.children[(i-1)%fanout]
		*child = (*child).with((i-1)/fanout, item)
	}
	return changed
}

// walk yields each item, parents first, and reports whether it got to the end.
func (t *trie) walk(yield func(*tensor.Tensor) bool) bool {
	if t == nil {
		return true
	}
	if t.item != nil && !yield(t.item) {
		return false
	}
	for _, child := range &t.children {
		if child != nil && !child.walk(yield) {
			return false
		}
	}
	return true
}
