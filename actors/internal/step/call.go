package step

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/executor"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxIdleTrees bounds a program's free list. More calls than this can run at once, on trees that are then dropped.
const maxIdleTrees = 64

// Program is a caller's side of a registered program. It is safe for concurrent use.
type Program struct {
	context   *Context
	pid       *actor.PID
	gone      <-chan struct{}
	feeds     []tensor.Spec
	names     []string
	hasBegun  atomic.Bool
	admission *admission // nil if the program is all on this task

	// The free list is not behind the program's mailbox, since all callers would queue there.
	mu   sync.Mutex
	idle []*call
}

// call is a caller's side of a leading tree, and its message to that tree.
type call struct {
	request
	step, proxy *actor.PID
	worker      wait.InlineWorker[executor.Run]
	answered    chan struct{} // gets a value for each success
	gone        chan struct{} // closed when the tree has ended, with its cause
}

func newCall(fetches int) *call {
	return &call{request: request{results: make([]*tensor.Tensor, fetches)}, answered: make(chan struct{}, 1), gone: make(chan struct{})}
}

// Run runs one step, with feeds in the order of the program's request, and appends
// the fetches to results. If the step fails anywhere, the error is its first cause.
func (p *Program) Run(ctx context.Context, feeds, results []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return p.run(ctx, mode{}, feeds, results)
}

// Initialize runs a step that has no feeds or fetches, and lets it make afresh the state that a task has lost.
func (p *Program) Initialize(ctx context.Context) error {
	_, err := p.run(ctx, mode{isInitializer: true}, nil, nil)
	return err
}

// RunWith is [Program.Run] for a program that uses an exchange.
func RunWith(ctx context.Context, p *Program, exchange Exchange, feeds []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return p.run(ctx, mode{exchange: exchange}, feeds, nil)
}

// Lead runs the eager call of this number. Its arguments and results stay on their devices, with its components.
func Lead(ctx context.Context, p *Program, call uint64) error {
	_, err := p.run(ctx, mode{number: call}, nil, nil)
	return err
}

func (p *Program) run(ctx context.Context, m mode, feeds, results []*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	if m.number == 0 {
		if err := p.checkFeeds(feeds); err != nil {
			return nil, err
		}
	}
	var c *call
	var reusable bool
	if p.admission == nil {
		c, reusable, err = p.runOnAnyTree(ctx, m, feeds)
	} else {
		c, reusable, err = p.runAdmitted(ctx, m, feeds)
	}
	if err != nil {
		return nil, err
	}
	if m.number == 0 {
		results, err = p.appendDetached(results, c.results)
	}
	p.returnTree(c, reusable)
	return results, err
}

// runAdmitted is runOnAnyTree within the program's window.
func (p *Program) runAdmitted(ctx context.Context, m mode, feeds []*tensor.Tensor) (c *call, reusable bool, err error) {
	scheduler, history := p.context.Scheduler, p.admission.steps.of(feeds)
	var admitted time.Time
	if !history.isSmall.Load() {
		defer p.admission.admit(ctx, scheduler, history).Release()
		if admitted = scheduler.Now(); ctx.Err() != nil {
			return nil, false, errs.New(errs.Code(ctx.Err()), "%w; the step was waiting for earlier steps of the same program to end", ctx.Err())
		}
	}
	if c, reusable, err = p.runOnAnyTree(ctx, m, feeds); c != nil && c.hasBegun {
		var took time.Duration
		if !admitted.IsZero() {
			took = max(scheduler.Now().Sub(admitted), 1)
		}
		p.admission.observe(history, &c.request, took, err)
	}
	return c, reusable, err
}

// runOnAnyTree returns the tree's call, if it got one, even with an error.
func (p *Program) runOnAnyTree(ctx context.Context, m mode, feeds []*tensor.Tensor) (c *call, reusable bool, err error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, false, errs.From(err)
		}
		c, wasIdle, err := p.takeTree()
		if err != nil {
			return nil, false, errs.From(err)
		}
		c.mode, c.feeds, c.hasBegun = m, append(c.feeds[:0], feeds...), false
		c.deadline, _ = ctx.Deadline()
		succeeded, reusable := p.runOn(ctx, c)
		if clear(c.feeds); c.hasBegun && !p.hasBegun.Load() {
			p.hasBegun.Store(true)
		}
		if succeeded {
			return c, reusable, nil
		}
		if clear(c.results); c.hasBegun || !wasIdle { // Otherwise the tree had failed while it was idle, and nothing has run.
			return c, false, c.cause
		}
	}
}

// appendDetached makes a step's results the caller's own. One that has other owners, such as a variable, is copied.
func (p *Program) appendDetached(results, held []*tensor.Tensor) ([]*tensor.Tensor, error) {
	for _, result := range held {
		if !result.Exclusive() {
			own, err := p.context.Pool.Get(result.DType(), result.Shape()) // The caller may recycle it.
			if err != nil {
				return nil, p.context.At(err)
			}
			tensor.Copy(own, 0, result, 0, result.Size())
			result.Release()
			result = own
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

func (p *Program) runOn(ctx context.Context, c *call) (succeeded, reusable bool) {
	env := p.context.Env
	run := c.worker.During(func() { env.Send(c.step, c) })
	if run != nil && run.TryFinish() { // Watching a context costs as much as the rest of so small a step.
		select {
		case <-c.answered:
			return true, true
		default:
			run = nil
		}
	}
	stop := func() bool { return true }
	if ctx.Done() != nil {
		stop = env.Scheduler.OnDone(ctx, func() {
			p.context.Explain(ctx.Err(), func(cause error) {
				env.Send(c.proxy, shell.Failure{Cause: cause})
				env.Send(c.step, callerGone{})
			})
		})
	}
	if run != nil {
		run.Work()
	}
	// The end of ctx fails the tree, and only the tree ends this wait: its workers may be reading the feeds.
	succeeded, err := env.Scheduler.Wait(context.Background(), c.answered, c.gone)
	if err != nil {
		c.hasBegun, c.cause = true, err
	}
	return succeeded, stop()
}

func (p *Program) takeTree() (c *call, wasIdle bool, err error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		c, p.idle[last], p.idle = p.idle[last], nil, p.idle[:last]
	}
	p.mu.Unlock()
	if c != nil {
		return c, true, nil
	}
	grown := new(growTree)
	p.context.Send(p.pid, grown)
	c, err = grown.Await(context.Background(), p.context.Scheduler, p.gone) // It is prompt, and the tree must not be orphaned.
	return c, false, err
}

func (p *Program) returnTree(c *call, reusable bool) {
	clear(c.results)
	p.mu.Lock()
	if reusable = reusable && len(p.idle) < maxIdleTrees; reusable {
		p.idle = append(p.idle, c)
	}
	p.mu.Unlock()
	if !reusable {
		p.context.Root.Stop(c.step)
	}
}

// HasBegun reports whether any call that has returned got as far as starting its step.
func (p *Program) HasBegun() bool { return p.hasBegun.Load() }

// Close fails the program's running steps, and frees it on every task. Variables stay.
func (p *Program) Close() { p.context.Root.Stop(p.pid) }
