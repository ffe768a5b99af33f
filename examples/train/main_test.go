package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestItSavesAModelThatHasLearned(t *testing.T) {
	var out strings.Builder
	trained := filepath.Join(t.TempDir(), "trained")
	expect.OK(t, run(t.Context(), "../../testdata", trained, &out))
	_, test, err := readDigits("../../testdata/digits.npz")
	expect.OK(t, err)
	score := func(dir string) float64 {
		model, err := troupe.Load(t.Context(), dir)
		expect.OK(t, err)
		defer model.Close()
		right, err := accuracy(t.Context(), model, test)
		expect.OK(t, err)
		return right
	}
	before, after := score("../../testdata/digits_untrained"), score(trained)
	if before > 0.3 || after < 0.95 {
		t.Errorf("its accuracy went from %.3f to %.3f", before, after)
	}
	expect.Contains(t, out.String(), fmt.Sprintf("%.1f%% of the test images are right\nsaved to", 100*after))
}
