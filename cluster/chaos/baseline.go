package chaos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// baseline is what a workload does with no fault.
type baseline struct {
	outcomes map[callID]outcome
	varies   map[int]bool // the steps whose results differ from one seed to the next
	points   []faultPoint
	failure  error // that left it without answers
}

// callID is a step's number, and a call's place in it.
type callID struct{ step, call int }

type outcome struct {
	results troupe.Tensors
	err     error
}

// recordBaseline runs the workload under several seeds, since unseeded random ops and races make some results vary by right.
func (l *Lab) recordBaseline(ctx context.Context) error {
	const seeds = 3
	b := baseline{outcomes: map[callID]outcome{}, varies: map[int]bool{}}
	for seed := range uint64(seeds) {
		result, err := l.simulate(ctx, Scenario{Seed: seed}, func(t *Trial) {
			if t.recording = &b; seed == 0 {
				t.in.recorded = &b.points
			}
		})
		if err = cmp.Or(err, b.failure); err != nil {
			return err
		}
		if result.Violation != nil {
			return result.Violation
		}
	}
	failures := slices.DeleteFunc(slices.Collect(maps.Values(b.outcomes)), func(o outcome) bool { return o.err == nil })
	if len(b.outcomes) == 0 {
		return errs.Invalid("the workload runs no steps")
	} else if len(failures) == len(b.outcomes) {
		return fmt.Errorf("every step fails; the first step's error is: %w", b.outcomes[callID{}].err)
	}
	l.baseline = b
	return nil
}

func (b *baseline) add(id callID, got outcome) {
	if want, isKnown := b.outcomes[id]; !isKnown {
		b.outcomes[id] = got
	} else if want.differenceFrom(got) != "" {
		b.varies[id.step] = true
	}
}

// Varying returns the steps whose results differ between runs with no fault, as those of
// an unseeded random op do. Their bits can't be checked.
func (l *Lab) Varying() []int { return slices.Sorted(maps.Keys(l.baseline.varies)) }

// differenceFrom returns "" if there is none.
func (o outcome) differenceFrom(got outcome) string {
	if errs.Code(o.err) != errs.Code(got.err) {
		return fmt.Sprintf("the call ended with %s, but with no fault %s", errs.CodeName(errs.Code(got.err)), errs.CodeName(errs.Code(o.err)))
	}
	for _, name := range slices.Sorted(maps.Keys(o.results)) {
		if !sameBits(o.results[name], got.results[name]) {
			return fmt.Sprintf("%q is %.200v, but with no fault %.200v", name, got.results[name], o.results[name])
		}
	}
	return ""
}

func sameBits(a, b *tensor.Tensor) bool {
	switch {
	case a == nil || b == nil:
		return a == b
	case a.DType().IsPlain():
		return a.DType() == b.DType() && a.Shape().Equal(b.Shape()) && bytes.Equal(a.Bytes(), b.Bytes())
	}
	return proto.Equal(a.Proto(), b.Proto())
}
