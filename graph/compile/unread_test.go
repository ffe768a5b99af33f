package compile_test

import (
	"testing"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/internal/gemm"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestOnlyAProductThatNothingReadsIsMarked(t *testing.T) {
	s := newSketch()
	read, waitedFor := s.Op("MatMul", s.x, s.x), s.Op("MatMul", s.x, s.x).With("transpose_b", true)
	y := s.Op("Combine", read, read).After(waitedFor)
	request, products := compile.Request{Feeds: []string{"x"}, Fetches: []string{y.String()}}, 0
	for _, n := range compiled(t, compilerOf(t, s.Builder, compile.Options{}), request).Parts[0].Graph.GetNode() {
		if n.GetOp() == "MatMul" {
			products++
			expect.Equal(t, "the mark of "+n.GetName(), n.GetAttr()[gemm.Unread].GetB(), n.GetAttr()["transpose_b"].GetB())
		}
	}
	expect.Equal(t, "products", products, 2)
}
