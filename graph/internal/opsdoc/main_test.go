package main

import (
	"os"
	"testing"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestThePageIsUpToDate(t *testing.T) {
	written, err := os.ReadFile(pagePath)
	expect.OK(t, err)
	expect.Contains(t, string(written), "\n- **MatMul** `(a: T, b: T) -> (product: T) {")
	if string(written) != page(graph.NewRegistry()) {
		t.Error("docs/ops.md doesn't match the registry: run go generate ./graph/internal/opsdoc")
	}
}
