package files

import (
	"errors"
	"os"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestASwapInTwoStepsIsUndoneIfItFails(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.OK(t, os.MkdirAll("dir/earlier", 0o700))
	if err := swapInTwoSteps("fresh", "dir", "old"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	expect.OK(t, os.MkdirAll("fresh/later", 0o700))
	expect.OK(t, errors.Join(swapInTwoSteps("fresh", "dir", "old"), os.Remove("dir/later"), os.Remove("old/earlier")))
}
