package snapshot

import (
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const fenceContainer = "__recovery"

// term names one restore: a number for the supervised run, and a count within it.
type term struct{ run, count uint64 }

// fence records which restore a device's state comes from. It is lost with that state,
// so a step can't mistake a restarted device for a new one. It also rejects the steps
// that a client abandoned when their link failed.
type fence struct {
	sync.Mutex
	term  term
	steps []*op.Env // those that passed the check, and may still be running
}

// ReplacesLost implements [op.Replacement]. A new fence has no term, so every step fails the check.
func (*fence) ReplacesLost(error) {}

func fenceHandle(env *op.Env, container string) tensor.Handle {
	return tensor.Handle{Device: env.Device, Container: container, Name: fenceContainer}
}

// lockFence returns the device's fence, and the term in the kernel's first input.
func lockFence(c *op.Context) (*fence, term, error) {
	if size := c.Inputs[0].Size(); size != 2 {
		return nil, term{}, errs.Invalid("a restore's term must have 2 elements, but has %d", size)
	}
	numbers := tensor.MustData[uint64](c.Inputs[0])
	given := term{numbers[0], numbers[1]}
	t, err := op.Resource(c, fenceHandle(c.Env, fenceContainer), func() *fence { return new(fence) })
	if err != nil {
		return nil, given, err
	}
	t.Lock()
	t.steps = slices.DeleteFunc(t.steps, hasEnded)
	return t, given, nil
}

// stepMarker is a per-step resource, so it exists only while a step that passed the check is running.
type stepMarker struct{}

// hasEnded reports whether a step's kernels have all returned. An abort is not enough, since one may have begun.
func hasEnded(step *op.Env) bool {
	_, err := op.Resource[stepMarker](&op.Context{Env: step}, fenceHandle(step, op.StepContainer), nil)
	return err != nil
}

func check(c *op.Context) error {
	t, given, err := lockFence(c)
	if err != nil {
		return err
	}
	defer t.Unlock()
	if t.term != given {
		return errs.New(codes.Aborted, "the device has restarted, and has lost its variables")
	}
	t.steps = append(t.steps, c.Env)
	_, err = op.Resource(c, fenceHandle(c.Env, op.StepContainer), func() stepMarker { return stepMarker{} })
	return err
}

// startTerm starts a term, and replaces the device's state unless a step of an earlier one could still change it.
func startTerm(c *op.Context, contents op.Contents) error {
	t, given, err := lockFence(c)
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
	contents.Entries = append(contents.Entries, op.Entry{Container: fenceContainer, Name: fenceContainer, Resource: t})
	c.Resources.SetContents(contents)
	return nil
}
