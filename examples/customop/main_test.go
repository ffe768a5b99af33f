package main

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestTheOpRunsInAGraphAndEagerlyAndRefusesABadLimit(t *testing.T) {
	var out strings.Builder
	expect.OK(t, run(t.Context(), &out))
	expect.Contains(t, out.String(),
		"in a graph: float32[2,2] [[-2.00 -0.92] [0.10 2.00]]", "eagerly:    float32[2,2] [[-1.00 -0.76] [0.10 1.00]]",
		"task:1", "limit must be positive, but is -1")
}
