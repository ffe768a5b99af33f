package snapshot

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestNothingOfAnEarlierTermOutlivesARestore(t *testing.T) {
	resources := new(op.Resources)
	call := func(kernel op.Kernel, count uint64) (*op.Env, error) {
		c := &op.Context{Env: &op.Env{Resources: resources}}
		return c.Env, c.Call(kernel, []*tensor.Tensor{tensor.Of([]uint64{7, count}), tensor.Of([]tensor.Box{})}, nil)
	}
	outcome := func(kernel op.Kernel, count uint64) error {
		_, err := call(kernel, count)
		return err
	}
	expect.Error(t, outcome(check, 1), codes.Aborted, "restarted")
	expect.OK(t, outcome(restore, 1))
	finishing, err := call(check, 1)
	expect.OK(t, err)
	failing, err := call(check, 1)
	expect.OK(t, err)

	expect.Error(t, outcome(restore, 2), codes.Unavailable, "still running")
	expect.Error(t, outcome(check, 1), codes.Aborted)
	finishing.StepResources.Clear()
	failing.Aborted.Store(true)
	expect.Error(t, outcome(restore, 3), codes.Unavailable, "still running")
	failing.StepResources.Clear()
	expect.OK(t, outcome(restore, 4))
	expect.Error(t, outcome(restore, 3), codes.Aborted, "overtaken")
	expect.OK(t, outcome(check, 4))
}
