package executor

import (
	"math"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors/internal/queue"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/subnormal"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Host is what a run needs from its partition. Workers call it, and it must not block.
type Host interface {
	// Go starts a worker.
	Go(func())
	// Send takes over a reference to value, for the plan's Sends[port]. If it is not done
	// at once, the node's iteration stays open until the ticket is given to [Run.Deliver].
	Send(port int, at Place, value *tensor.Tensor, ticket Ticket) (done bool)
	// Recv asks that the value for the plan's Recvs[port] be given to [Run.Deliver].
	Recv(port int, at Place, ticket Ticket)
	// Succeeded is called when the last worker has left a finished step.
	Succeeded()
	// Failed is called at once, and at most once. The run can't be used again.
	Failed(error)
}

// Run executes a plan, one step at a time.
//
// At any moment at most one worker drives: it owns the dataflow, and runs cheap
// nodes as they become ready, with no lock or hand-off. Costly nodes become jobs.
// A worker stops driving to run one, and starts another worker if more are waiting
// and a thread is free. Results of jobs, and received tensors, reach the driver through an inbox.
type Run struct {
	// Results holds the step's results once it has succeeded.
	Results []*tensor.Tensor

	plan  *Plan
	env   *op.Env
	claim *parallel.Claim
	host  Host

	// The driver's.
	flow     dataflow
	args     []*tensor.Tensor
	context  op.Context
	outputs  []*tensor.Tensor
	reading  []completion
	spent    int // the cost of the nodes of this turn
	underway int // jobs and receives whose results have not been read

	mu        sync.Mutex
	inbox     []completion
	jobs      queue.Queue[Ticket]
	hasReady  bool // nodes were left ready by Start, or by the last driver
	driving   bool
	finished  bool
	workers   int
	starting  int // workers that have been started and have yet to look for work
	claimants int // workers that have a thread, or wait for one
	onQuiet   func()
}

// completion is the outcome of a job, or else a received value.
type completion struct {
	Ticket
	outputs []*tensor.Tensor
	value   *tensor.Tensor
}

// NewRun returns an idle run, which uses env and claim for all its steps.
func NewRun(plan *Plan, env *op.Env, claim *parallel.Claim, host Host) *Run {
	return &Run{
		Results: make([]*tensor.Tensor, plan.Results),
		plan:    plan, env: env, claim: claim, host: host,
		flow: newDataflow(plan), context: op.Context{Env: env}, outputs: make([]*tensor.Tensor, plan.maxOutputs),
	}
}

// Start begins a step, for which someone must then call Work. The arguments stay the caller's.
func (r *Run) Start(args []*tensor.Tensor) {
	r.args = args
	r.flow.start(r.plan)
	r.mu.Lock()
	r.hasReady, r.finished = true, false
	r.workers++
	r.starting++
	r.mu.Unlock()
}

// Deliver takes over a reference to the value that a ticket waits for. If a worker is
// needed, it first asks offer, which may be nil, to see that WorkBriefly is called.
func (r *Run) Deliver(ticket Ticket, value *tensor.Tensor, offer func(*Run) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inbox = append(r.inbox, completion{Ticket: ticket, value: value})
	if !r.driving {
		r.startWorker(offer)
	}
}

// Abort stops the run for good. As soon as no worker is in it, which may be at once, it drops its tensors and calls then.
func (r *Run) Abort(then func()) {
	quiet := func() {
		r.dropTensors()
		then()
	}
	r.env.Aborted.Store(true)
	r.mu.Lock()
	working := r.workers > 0
	if working {
		r.onQuiet = quiet
	}
	r.mu.Unlock()
	if !working {
		quiet()
	}
}

// dropTensors leaves them to the collector, whoever still refers to the run. A failed kernel may not have counted its references.
func (r *Run) dropTensors() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flow, r.context, r.jobs = dataflow{}, op.Context{}, queue.Queue[Ticket]{}
	r.args, r.outputs, r.inbox, r.reading = nil, nil, nil, nil
	r.env.StepResources.Clear()
}

// startWorker starts a worker, unless one is on its way. The lock is held.
func (r *Run) startWorker(offer func(*Run) bool) {
	if r.starting > 0 || r.env.Aborted.Load() {
		return
	}
	r.workers++
	if r.starting++; offer == nil || !offer(r) {
		r.host.Go(r.Work)
	}
}

// briefWork is the cost of the cheap nodes that a worker may run without claiming a thread.
// Each counts as at least nodeCost.
const (
	briefWork = 2 * op.ChunkCost
	nodeCost  = 256
)

// WorkBriefly is Work for a goroutine that has other duties, such as reading a link.
// It runs a few cheap nodes, and leaves anything more to a worker of the run's own.
func (r *Run) WorkBriefly() {
	r.mu.Lock()
	r.starting--
	if r.needsDriver() {
		r.takeTurn(briefWork)
	}
	if r.hasWork() {
		r.startWorker(nil)
	}
	r.leave()
}

// TryFinish runs a few cheap nodes, and reports whether that was all. If not, Work must still be called.
func (r *Run) TryFinish() (finished bool) {
	if r.mu.Lock(); r.needsDriver() {
		r.takeTurn(briefWork)
	}
	if finished = r.finished; finished {
		r.starting--
		r.leave()
	} else {
		r.mu.Unlock()
	}
	return finished
}

func (r *Run) needsDriver() bool { return !r.driving && (r.hasReady || len(r.inbox) > 0) }

func (r *Run) hasWork() bool { return (r.needsDriver() || r.jobs.Len() > 0) && !r.env.Aborted.Load() }

// takeTurn unlocks the run while it drives.
func (r *Run) takeTurn(maxCost int) {
	r.driving = true
	r.mu.Unlock()
	r.drive(maxCost)
	r.mu.Lock()
	r.driving, r.hasReady, r.finished = false, r.flow.ready.Len() > 0, r.flow.finished
}

// Work works until there is nothing to do but wait. It claims a thread for all but a few cheap nodes.
func (r *Run) Work() {
	r.mu.Lock()
	r.starting--
	if r.needsDriver() {
		r.takeTurn(briefWork)
	}
	if r.hasWork() {
		if r.claimants++; r.acquire() {
			r.workOnThread()
			r.claim.Release()
		}
		r.claimants--
	}
	r.leave()
}

// acquire waits for a thread only if no other worker has one or waits for one. That worker will do this one's work too.
func (r *Run) acquire() bool {
	if r.claimants > 1 {
		return r.claim.TryAcquire()
	}
	r.mu.Unlock()
	defer r.mu.Lock()
	return r.claim.Acquire()
}

func (r *Run) workOnThread() {
	for r.hasWork() {
		if r.needsDriver() {
			r.takeTurn(math.MaxInt)
			continue
		}
		job := r.jobs.Pop()
		r.shareJobs()
		r.mu.Unlock()
		r.yield()
		done := r.runJob(job)
		r.mu.Lock()
		r.inbox = append(r.inbox, done)
	}
}

// shareJobs starts another worker if jobs are waiting and a thread is free. The lock is held.
func (r *Run) shareJobs() {
	if r.jobs.Len() > 0 && r.claim.CanAcquire() {
		r.startWorker(nil)
	}
}

// yield lets steps of other kinds have the thread for a while.
func (r *Run) yield() {
	if !r.claim.Yield() {
		r.env.Aborted.Store(true) // A claim is cancelled only when its step has failed.
	}
}

// leave unlocks the run, and the worker must not touch it again: it may be in its next step.
func (r *Run) leave() {
	r.workers--
	last, quiet, succeeded := r.workers == 0, r.onQuiet, r.finished && !r.env.Aborted.Load()
	if last {
		r.onQuiet, r.finished = nil, false
		if succeeded { // Once it is unlocked, an abort may drop them too.
			r.args = nil
		}
	}
	r.mu.Unlock()
	switch {
	case last && quiet != nil:
		quiet()
	case last && succeeded:
		r.env.StepResources.Clear()
		r.host.Succeeded()
	}
}

// schedule takes a costly node from the driver. One that might block gets a worker
// of its own, since the driver may be a caller that has to return at its deadline.
func (r *Run) schedule(job Ticket, cost int) {
	r.underway++
	r.mu.Lock()
	defer r.mu.Unlock()
	if cost != op.Unbounded {
		r.jobs.Push(job)
		return
	}
	r.workers++
	r.host.Go(func() {
		done := r.runJob(job)
		r.mu.Lock()
		r.inbox = append(r.inbox, done)
		r.starting++
		r.mu.Unlock()
		r.Work()
	})
}

func (r *Run) runJob(job Ticket) completion {
	done := completion{Ticket: job, outputs: make([]*tensor.Tensor, len(job.node.outputs))}
	if r.env.Aborted.Load() {
		return done
	}
	defer subnormal.Flush().Restore()
	if err := job.node.call(&op.Context{Env: r.env}, job.inputs(), done.outputs); err != nil {
		r.fail(job.node, err)
	}
	return done
}

// pollEvery is how many nodes the driver runs between looks at the inbox and the jobs.
const pollEvery = 256

// drive runs cheap nodes until none is ready, or they have cost so much.
func (r *Run) drive(maxCost int) {
	defer subnormal.Flush().Restore()
	defer func() {
		if value := recover(); value != nil {
			r.fail(nil, errs.New(codes.Internal, "the executor panicked: %s", wording.Panic(value)))
		}
	}()
	if r.underway > 0 {
		r.readInbox(false)
	}
	r.spent = 0
	for count := 1; r.flow.ready.Len() > 0 && r.spent+count*nodeCost <= maxCost && !r.env.Aborted.Load(); count++ {
		ticket := r.flow.ready.Pop()
		if err := r.execute(ticket); err != nil {
			r.fail(ticket.node, err)
		}
		longRun := count%pollEvery == 0
		if longRun && maxCost > briefWork {
			r.yield()
		}
		if r.underway > 0 && (longRun || r.flow.ready.Len() == 0) {
			r.readInbox(longRun)
		}
	}
	if r.underway+r.flow.ready.Len() == 0 && !r.flow.finished && !r.env.Aborted.Load() {
		r.fail(nil, errs.Invalid("the graph can't finish: a loop waits for an Enter node that will never run"))
	}
}

// readInbox also finds a worker for waiting jobs, if the driver may not get to them soon.
func (r *Run) readInbox(longRun bool) {
	r.mu.Lock()
	r.inbox, r.reading = r.reading[:0], r.inbox
	if longRun {
		r.shareJobs()
	}
	r.mu.Unlock()
	for _, a := range r.reading {
		r.underway--
		if a.node.kind == recv {
			r.flow.complete(a.Ticket, []*tensor.Tensor{a.value}, a.value == nil)
		} else {
			r.flow.complete(a.Ticket, a.outputs, a.isDead())
		}
	}
	clear(r.reading)
}

func (r *Run) fail(n *node, err error) {
	if r.env.Aborted.Swap(true) {
		return
	}
	cause := errs.From(err)
	if n != nil {
		cause = errs.AtNode(err, n.name, n.op)
	}
	cause.Device = r.env.Device
	r.host.Failed(cause)
}
