package collective

import (
	"fmt"
	"sync"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// meeting is one collective among goroutines. Loans are not copied, so the race
// detector sees a member that writes to what it has lent.
type meeting struct {
	t      *testing.T
	tamper func(*tensor.Tensor) *tensor.Tensor // changes what a borrower sees
	formed sync.WaitGroup
	failed chan struct{}

	mu       sync.Mutex
	views    []op.Collective
	loans    map[[2]int]chan loan // by borrower and tag
	cause    error
	messages int
	hops     int // in the longest chain of loans
	left     int
}

type loan struct {
	tensor     *tensor.Tensor
	from, hops int
	back       chan struct{}
}

type seat struct {
	*meeting
	rank, depth int
	lent        []loan
}

func (s *seat) Join(c op.Collective) (op.Group, error) {
	s.views[s.rank] = c
	s.formed.Done()
	s.formed.Wait()
	for _, other := range s.views {
		if other.What != c.What {
			return nil, fmt.Errorf("%s meets %s", c.What, other.What)
		}
	}
	return s, nil
}

func (s *seat) Rank() int { return s.rank }

func (s *seat) Source() int {
	for rank, view := range s.views {
		if view.IsSource && view.NeedsSource {
			return rank
		}
	}
	panic("no source")
}

func (m *meeting) slot(to, tag int) chan loan {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.loans[[2]int{to, tag}] == nil {
		m.loans[[2]int{to, tag}] = make(chan loan, 1)
	}
	return m.loans[[2]int{to, tag}]
}

func (s *seat) Lend(to, tag int, t *tensor.Tensor) {
	s.lent = append(s.lent, loan{t, s.rank, s.depth + 1, make(chan struct{})})
	s.slot(to, tag) <- s.lent[len(s.lent)-1]
}

func (s *seat) Borrow(from, tag int, use func(*tensor.Tensor)) error {
	select {
	case l := <-s.slot(s.rank, tag):
		if l.from != from {
			s.t.Errorf("member %d got tag %d from %d, not %d", s.rank, tag, l.from, from)
		}
		s.depth = max(s.depth, l.hops)
		if s.tamper != nil {
			l.tensor = s.tamper(l.tensor)
		}
		use(l.tensor)
		close(l.back)
		return nil
	case <-s.failed:
		return s.cause
	}
}

func (s *seat) Leave(err error) error {
	s.mu.Lock()
	s.left, s.messages, s.hops = s.left+1, s.messages+len(s.lent), max(s.hops, s.depth)
	if err != nil && s.cause == nil {
		s.cause = err
		close(s.failed)
	}
	s.mu.Unlock()
	for _, l := range s.lent {
		select {
		case <-l.back:
		case <-s.failed:
			return s.cause
		}
	}
	return err
}

// call is one member's node. The keys are added to it.
type call struct {
	op    string
	attrs op.Attrs
	input *tensor.Tensor
}

// run returns each member's output and error. Members of odd rank may work in place.
func (m *meeting) run(calls []call) ([]*tensor.Tensor, []error) {
	m.views, m.loans, m.failed = make([]op.Collective, len(calls)), map[[2]int]chan loan{}, make(chan struct{})
	m.formed.Add(len(calls))
	outputs, failures := make([]*tensor.Tensor, len(calls)), make([]error, len(calls))
	d := kerneltest.New(m.t, Ops())
	var done sync.WaitGroup
	for rank, c := range calls {
		attrs, inputs := c.withKeys(len(calls))
		_, kernel, err := d.Prepare(c.op, attrs, inputs...)
		if err != nil {
			m.t.Fatal(err)
		}
		if rank%2 == 1 && len(inputs) > 0 {
			inputs[0] = inputs[0].Keep()
		}
		context := &op.Context{Env: &op.Env{Pool: d.Pool, Threads: d.Threads, Collectives: &seat{meeting: m, rank: rank}}}
		done.Go(func() { failures[rank] = context.Call(kernel, inputs, outputs[rank:rank+1]) })
	}
	done.Wait()
	if m.left != 0 && m.left != len(calls) {
		m.t.Errorf("%d members left %d times", len(calls), m.left)
	}
	return outputs, failures
}

func (c call) withKeys(size int) (op.Attrs, []*tensor.Tensor) {
	attrs := op.With("group_size", size, "group_key", 7, "instance_key", 9, "subdiv_offsets", []int{0}, "timeout_seconds", float32(1.5))
	keys := []*tensor.Tensor{tensor.Scalar(int32(size)), tensor.Scalar[int32](7), tensor.Scalar[int32](9)}
	if c.op[len(c.op)-2:] == "V2" {
		attrs = op.With("timeout_seconds", float32(1.5))
	} else {
		keys = nil
	}
	for name, value := range c.attrs {
		attrs[name] = value
	}
	switch c.op {
	case "CollectiveBcastRecv":
		return attrs, nil
	case "CollectiveBcastRecvV2":
		return attrs, append(keys, c.input)
	}
	return attrs, append([]*tensor.Tensor{c.input}, keys...)
}
