package main

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestEachTaskReadsItsOwnVariable(t *testing.T) {
	var out strings.Builder
	expect.OK(t, run(t.Context(), &out))
	expect.Contains(t, out.String(), "int32[3] [10 20 30]")
}
