package snapshot

import (
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const tenureContainer = "__recovery"

// term names one restore: a number for the supervised run, and a count within it.
type term struct{ run, count uint64 }

func termIn(t *tensor.Tensor) (term, error) {
	if t.Size() != 2 {
		return term{}, errs.Invalid("a term has 2 numbers, not %d", t.Size())
	}
	numbers := tensor.MustData[uint64](t)
	return term{numbers[0], numbers[1]}, nil
}

// tenure says which restore a device's state comes from. It is lost with that state,
// so a step can't mistake a device that has restarted for one that is merely new. It
// also shuts out the steps that a client gave up on when their link failed.
type tenure struct {
	sync.Mutex
	term  term
	steps []*op.Env // those that were let in, and may be running still
}

// ReplacesLost implements [op.Replacement]. A new tenure has no term, so it lets no step in.
func (*tenure) ReplacesLost(error) {}

func tenureHandle(env *op.Env, container string) tensor.Handle {
	return tensor.Handle{Device: env.Device, Container: container, Name: tenureContainer}
}

// lockTenure returns the device's tenure, and the term in the kernel's first input.
func lockTenure(c *op.Context) (*tenure, term, error) {
	given, err := termIn(c.Inputs[0])
	if err != nil {
		return nil, given, err
	}
	t, err := op.Resource(c, tenureHandle(c.Env, tenureContainer), func() *tenure { return new(tenure) })
	if err != nil {
		return nil, given, err
	}
	t.Lock()
	t.steps = slices.DeleteFunc(t.steps, hasEnded)
	return t, given, nil
}

// presence is what a step that was let in keeps among the resources that end with it.
type presence struct{}

// hasEnded reports whether a step's kernels have all left. An abort is not enough, since one may have begun.
func hasEnded(step *op.Env) bool {
	_, err := op.Resource[presence](&op.Context{Env: step}, tenureHandle(step, op.StepContainer), nil)
	return err != nil
}

func check(c *op.Context) error {
	t, given, err := lockTenure(c)
	if err != nil {
		return err
	}
	defer t.Unlock()
	if t.term != given {
		return errs.New(codes.Aborted, "the device has restarted, and has lost its variables")
	}
	t.steps = append(t.steps, c.Env)
	_, err = op.Resource(c, tenureHandle(c.Env, op.StepContainer), func() presence { return presence{} })
	return err
}

// takeOver starts a term, and replaces the device's state unless a step of an earlier one could still change it.
func takeOver(c *op.Context, contents op.Contents) error {
	t, given, err := lockTenure(c)
	if err != nil {
		return err
	}
	defer t.Unlock()
	if given.run == t.term.run && given.count < t.term.count {
		return errs.New(codes.Aborted, "a later restore has overtaken this one")
	}
	if t.term = given; len(t.steps) > 0 {
		return errs.New(codes.Unavailable, "a step that lost its link is still running")
	}
	contents.Entries = append(contents.Entries, op.Entry{Container: tenureContainer, Name: tenureContainer, Resource: t})
	c.Resources.SetContents(contents)
	return nil
}
