package main

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestItReachesTheSixtyFourthFibonacciNumber(t *testing.T) {
	var out strings.Builder
	expect.OK(t, run(t.Context(), &out))
	expect.Contains(t, out.String(), "10610209857723", "task:1")
}
