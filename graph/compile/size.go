package compile

import (
	"github.com/tensortroupe/troupe/graph/op"
)

// inlinedSize says how many nodes a call would become, without making them, so that one
// that is over the limit is refused at once. It counts no further than one past the limit.
func (e *expander) inlinedSize(opName string, attrs op.Attrs) int {
	size := e.functionSize(opName)
	for name := range attrs {
		size += e.functionSize(attrs.Func(name).GetName())
		for _, callee := range attrs.Funcs(name) {
			size += e.functionSize(callee.GetName())
		}
	}
	return min(size, maxExpandedNodes+1)
}

func (e *expander) functionSize(name string) int {
	function := e.graph.Library.Function(name)
	size, known := e.sizes[name]
	if function == nil || known {
		return size
	}
	e.sizes[name] = 0 // Recursion is refused when it is met.
	for _, n := range function.GetNodeDef() {
		size += 1 + e.inlinedSize(n.GetOp(), n.GetAttr())
	}
	e.sizes[name] = size
	return size
}
