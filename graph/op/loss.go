package op

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Replacement is a resource that any step may make where one may have been lost,
// because it can't be taken for the one that it replaces.
type Replacement interface {
	// ReplacesLost is called before the first use. Cause is the error for a use that needs the lost contents.
	ReplacesLost(cause error)
}

// NoteLoss says that the client had a table here before this one, and how that was lost.
// It has no effect once [Resources.SetContents] has restored the table.
func (r *Resources) NoteLoss(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isRestored {
		r.loss = cause
	}
}

// lossOf returns an error if a resource that is missing may have been lost.
func (r *Resources) lossOf(h tensor.Handle) error {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.loss == nil || r.anonymous.find(resourceName{h.Container, h.Name}) != nil {
		return nil
	}
	cause := errs.From(r.loss)
	cause.Message += fmt.Sprintf(", and %q has not been restored or initialized since", h.Name)
	return cause
}

// admit refuses a fresh resource that would be taken for a lost one.
func (c *Context) admit(fresh any, loss error) error {
	replacement, isReplacement := fresh.(Replacement)
	switch {
	case loss != nil && isReplacement:
		replacement.ReplacesLost(loss)
	case loss != nil && !c.IsInitializer:
		return loss
	}
	return nil
}
