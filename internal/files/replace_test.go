package files

import (
	"errors"
	"os"
	"testing"

	"github.com/tensortroupe/troupe/internal/expect"
)

func TestASwapInTwoStepsIsUndoneIfItFails(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.OK(t, os.MkdirAll("dir/earlier", 0o700))
	if _, err := swapInTwoSteps("fresh", "dir"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	expect.OK(t, os.MkdirAll("fresh/later", 0o700))
	old, err := swapInTwoSteps("fresh", "dir")
	expect.OK(t, errors.Join(err, os.Remove("dir/later"), os.Remove(old+"/earlier")))
}
