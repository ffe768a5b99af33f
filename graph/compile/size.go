package compile

import (
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
)

// inlinedSizes says how many nodes a call would become, without making them, so
// that one that is over the limit is refused at once.
type inlinedSizes struct {
	library *graph.Library
	byName  map[string]int
}

// of counts the bodies of the functions that a node names. It counts no further than one past the limit.
func (s *inlinedSizes) of(opName string, attrs op.Attrs) int {
	size := s.ofFunction(opName)
	for name := range attrs {
		size += s.ofFunction(attrs.Func(name).GetName())
		for _, callee := range attrs.Funcs(name) {
			size += s.ofFunction(callee.GetName())
		}
	}
	return min(size, maxExpandedNodes+1)
}

func (s *inlinedSizes) ofFunction(name string) int {
	function := s.library.Function(name)
	size, known := s.byName[name]
	if function == nil || known {
		return size
	}
	s.byName[name] = 0 // Recursion is refused when it is met.
	for _, n := range function.GetNodeDef() {
		size += 1 + s.of(n.GetOp(), n.GetAttr())
	}
	s.byName[name] = size
	return size
}
