package actors

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// mostIdleTrees bounds a program's free list. More calls than this can run at once, on trees that are then dropped.
const mostIdleTrees = 64

// Program is a registered program. It is safe for concurrent use.
type Program struct {
	task    *Task
	context *contextActor
	pid     *actor.PID
	gone    <-chan struct{}
	feeds   []tensor.Spec
	names   []string

	hasBegun atomic.Bool

	// The free list is not behind the program's mailbox, since all callers would queue there.
	mu   sync.Mutex
	idle []*call
}

// call is a caller's side of a leading tree, and its message to that tree.
type call struct {
	step, proxy *actor.PID
	lender      lender[executor.Run]

	feeds, results []*tensor.Tensor
	number         uint64 // if it is an eager call, which has neither
	exchange       Exchange
	deadline       time.Time // or zero
	begun          bool
	answered       chan struct{} // gets a value for each success
	gone           chan struct{} // closed when the tree has ended, with its cause
	cause          error
}

func newCall(o *outline) *call {
	return &call{results: make([]*tensor.Tensor, o.fetches), answered: make(chan struct{}, 1), gone: make(chan struct{})}
}

// Run runs one step, with feeds in the order of the program's request, and appends
// the fetches to results. If the step fails anywhere, the error is its first cause.
func (p *Program) Run(ctx context.Context, feeds, results []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if err := p.checkFeeds(feeds); err != nil {
		return nil, err
	}
	return p.run(ctx, 0, nil, feeds, results)
}

func (p *Program) run(ctx context.Context, number uint64, exchange Exchange, feeds, results []*tensor.Tensor) ([]*tensor.Tensor, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, errs.From(err)
		}
		c, wasIdle, err := p.takeTree(ctx)
		if err != nil {
			return nil, errs.From(err)
		}
		c.number, c.exchange = number, exchange
		succeeded, reusable := p.runOn(ctx, c, feeds)
		if c.begun && !p.hasBegun.Load() {
			p.hasBegun.Store(true)
		}
		if succeeded {
			if number == 0 {
				results, err = p.task.appendDetached(results, c.results)
			}
			p.returnTree(c, reusable)
			return results, err
		}
		clear(c.feeds)
		clear(c.results)
		if c.begun || !wasIdle { // Otherwise the tree had failed while it was idle, and nothing has run.
			return nil, c.cause
		}
	}
}

// appendDetached makes a step's results the caller's own. One that has other holders, such as a variable, is copied.
func (t *Task) appendDetached(results, held []*tensor.Tensor) ([]*tensor.Tensor, error) {
	for _, result := range held {
		if !result.Exclusive() {
			if err := t.pool.CheckCopy(result); err != nil {
				return nil, t.at(err)
			}
		}
		results = append(results, result.Detach())
	}
	return results, nil
}

func (p *Program) checkFeeds(feeds []*tensor.Tensor) error {
	if len(feeds) != len(p.feeds) {
		return errs.Invalid("the program takes %d feeds, but was given %d", len(p.feeds), len(feeds))
	}
	for i, feed := range feeds {
		if err := feed.Err(); err != nil {
			return errs.Invalid("feed %q: %w", p.names[i], err)
		}
		if want := p.feeds[i]; feed.DType() != want.DType && want.DType != tensor.Invalid || !want.Shape.Admits(feed.Shape()) {
			return errs.Invalid("feed %q must be %v, but is %v%v", p.names[i], want, feed.DType(), feed.Shape())
		}
	}
	return nil
}

func (p *Program) runOn(ctx context.Context, c *call, feeds []*tensor.Tensor) (succeeded, reusable bool) {
	t := p.task
	c.feeds, c.begun = append(c.feeds[:0], feeds...), false
	c.deadline, _ = ctx.Deadline()
	run := c.lender.during(func() { t.root.Send(c.step, c) })
	if run != nil && run.Sprint() { // Watching a context costs as much as the rest of so small a step.
		run.Work()
		select {
		case <-c.answered:
			return true, true
		default:
			run = nil
		}
	}
	stop := func() bool { return true }
	if ctx.Done() != nil {
		stop = t.scheduler.OnDone(ctx, func() {
			p.context.rounds.explain(ctx.Err(), func(cause error) {
				t.root.Send(c.proxy, failure{cause})
				t.root.Send(c.step, callerGone{})
			})
		})
	}
	if run != nil {
		run.Work()
	}
	// The end of ctx fails the tree, and only the tree ends this wait: its workers may be reading the feeds.
	succeeded, err := t.scheduler.Wait(context.Background(), c.answered, c.gone)
	if err != nil {
		c.begun, c.cause = true, err
	}
	return succeeded, stop()
}

func (p *Program) takeTree(ctx context.Context) (c *call, wasIdle bool, err error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle[last], p.idle = p.idle[last], nil, p.idle[:last]
	}
	p.mu.Unlock()
	if c != nil {
		return c, true, nil
	}
	grown := new(promise[*call])
	p.task.root.Send(p.pid, growTree{grown})
	c, err = await(context.WithoutCancel(ctx), p.task, grown, p.gone) // It is prompt, and the tree must not be orphaned.
	return c, false, err
}

func (p *Program) returnTree(c *call, reusable bool) {
	clear(c.feeds)
	clear(c.results)
	p.mu.Lock()
	if reusable = reusable && len(p.idle) < mostIdleTrees; reusable {
		p.idle = append(p.idle, c)
	}
	p.mu.Unlock()
	if !reusable {
		p.task.root.Stop(c.step)
	}
}

// HasBegun reports whether any call that has returned got as far as starting its step.
func (p *Program) HasBegun() bool { return p.hasBegun.Load() }

// Close fails the program's running steps, and frees it on every task. Variables stay.
func (p *Program) Close() { p.task.root.Stop(p.pid) }
