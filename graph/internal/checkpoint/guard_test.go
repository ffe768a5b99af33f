package checkpoint

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
	"github.com/tensortroupe/troupe/messages/errs"
)

// within gives out so many bytes in all.
func within(room int) Guard {
	return Guard{Pool: &tensor.Pool{Limit: func(bytes int, allocate func()) error {
		if room -= bytes; room < 0 {
			return errs.New(codes.ResourceExhausted, "over the budget")
		}
		allocate()
		return nil
	}}}
}

func TestWhatACheckpointDeclaresIsCheckedAgainstTheBudget(t *testing.T) {
	const size = 1 << 20
	folder, _ := filestest.Folder(t)
	expect.OK(t, write(folder, "x", item("numbers", "", tensor.Of(make([]int8, size))), item("text", "", tensor.Scalar(strings.Repeat("a", size)))))
	for _, wanted := range [][2]string{{"numbers", ""}, {"numbers", "1048576 5,1"}, {"text", ""}} {
		for room, code := range map[int]codes.Code{size: codes.ResourceExhausted, 2 * size: codes.OK} {
			r := must(Open(folder, "x", within(room)))
			_, err := must(r.Find(wanted[0], must(ParseSlice(wanted[1])))).Read()
			expect.Equal(t, fmt.Sprint("reading ", wanted, " within ", room), errs.Code(err), code)
			r.Close()
		}
	}

	var longKeys []Item // Their index is far smaller than they are.
	for i := range 1000 {
		longKeys = append(longKeys, item(strings.Repeat("k", 2000)+fmt.Sprint(i), "", tensor.Scalar(true)))
	}
	expect.OK(t, write(folder, "keys", longKeys...))
	_, err := Open(folder, "keys", within(size))
	wantError(t, err, codes.ResourceExhausted, `"keys"`)
}

func TestAnAbortEndsTheWaitForAnotherSave(t *testing.T) {
	folder, _ := filestest.Folder(t)
	unlock, err := folder.Lock("x.index.lock")
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip("the file system has no locks")
	}
	defer unlock()
	var aborted atomic.Bool
	aborted.Store(true)
	err = Write(folder, "x", nil, Guard{Aborted: &aborted})
	expect.Equal(t, "whether the save was aborted", errors.Is(err, op.ErrAborted), true)
}
