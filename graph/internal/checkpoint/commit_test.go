package checkpoint

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

// saveVersion saves a and b with one value at the prefix x, through disk. With 0 parts it writes them, and otherwise merges.
func saveVersion(folder, disk op.Files, parts int, version int32) error {
	items := []Item{item("a", "", tensor.Scalar(version)), item("b", "", tensor.Scalar(version))}
	if parts == 0 {
		return write(disk, "x", items...)
	}
	var readers []*Reader
	for part := range slices.Chunk(items, len(items)/parts) {
		prefix := fmt.Sprint("part", len(readers))
		if err := write(folder, prefix, part...); err != nil {
			return err
		}
		readers = append(readers, must(Open(folder, prefix, Guard{})))
	}
	return Merge(disk, readers, "x", Guard{})
}

func savedVersion(t *testing.T, folder op.Files) int32 {
	t.Helper()
	a, errA := read(folder, "x", "a", "")
	b, errB := read(folder, "x", "b", "")
	expect.OK(t, errors.Join(errA, errB))
	expect.Equal(t, "b", b.String(), a.String())
	return tensor.MustData[int32](a)[0]
}

func TestAFailureOrACrashAnywhereLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	for _, test := range []struct {
		earlierParts, parts int
		crashes, lacksLinks bool
	}{
		{0, 0, true, false}, {0, 0, false, false}, {0, 0, true, true}, {2, 0, true, false},
		{1, 1, true, false}, {1, 2, true, false}, {2, 2, true, false}, {2, 2, false, true},
	} {
		t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
			t.Parallel()
			folder, dir := filestest.Folder(t)
			expect.OK(t, saveVersion(folder, folder, test.earlierParts, 1))
			clean := filestest.Names(t, dir)
			for at := int64(1); ; at++ {
				disk := &filestest.Disk{FS: folder, FailAt: at, Crashes: test.crashes, LacksLinks: test.lacksLinks}
				err := saveVersion(folder, disk, test.parts, 2)
				version := savedVersion(t, folder)
				if err == nil && version != 2 || err != nil && (version != 1 || !errors.Is(err, syscall.ENOSPC)) {
					t.Fatalf("a failure of call %d gave %v, and left version %d", at, err, version)
				}
				if !disk.Failed() {
					expect.Equal(t, "whether a save can fail in several places", at > 5, true)
					return
				}
				expect.OK(t, saveVersion(folder, folder, test.earlierParts, 1))
				if test.earlierParts == test.parts {
					expect.Equal(t, fmt.Sprint("the files, one save after a failure of call ", at), filestest.Names(t, dir), clean)
				}
			}
		})
	}
}

func TestSavesToOnePrefixTakeTurns(t *testing.T) {
	folder, dir := filestest.Folder(t)
	var savers sync.WaitGroup
	failures := make([]error, 8)
	for i := range failures {
		savers.Go(func() { failures[i] = saveVersion(folder, folder, 0, int32(i)) })
	}
	savers.Wait()
	expect.OK(t, errors.Join(failures...))
	savedVersion(t, folder)
	expect.Equal(t, "the files", filestest.Names(t, dir), "x.data-00000-of-00001 x.index")
}
