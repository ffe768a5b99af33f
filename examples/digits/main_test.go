package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestItPrintsPredictionsAndWhichTaskDidWhat(t *testing.T) {
	var out strings.Builder
	expect.OK(t, run(t.Context(), "../../testdata", &out))
	words := strings.Join(strings.Fields(out.String()), " ")
	// TensorFlow misreads the sixth digit too.
	expect.Contains(t, words, "read as 1 7 1 7 2 9 1 1 2 5 written 1 7 1 7 2 5 1 1 2 5")
	busy := regexp.MustCompile(`/job:worker/replica:0/task:\d held \d of the variables, made \d+ receives and [1-9]\d* sends, and computed \w`)
	expect.Equal(t, "tasks that did some work", len(busy.FindAllString(words, -1)), 3)
	expect.Equal(t, "matrix products", strings.Count(words, "MatMul"), 3)
}
