package main

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestEveryReplicaLearnsTheLine(t *testing.T) {
	var out strings.Builder
	expect.OK(t, run(t.Context(), &out))
	expect.Equal(t, "replicas that found it", strings.Count(out.String(), "y = 3.000 x + 2.000"), replicaCount)
}
