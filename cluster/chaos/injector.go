package chaos

import (
	"cmp"
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// runState is the state of a run's faults. The experiment's process keeps it, and sends it to real nodes.
type runState struct {
	Faults     []Fault
	Seed       uint64
	Start      time.Time
	IsTracing  bool
	Steps      int // how many have begun, in all rounds
	Step       int // the newest, or -1
	StepAt     time.Duration
	FireCounts []int    // how often each fault has been set off
	Conditions []firing // the lasting faults that are in force
	IsStopped  bool
}

// firing is one occurrence of a fault.
type firing struct {
	Fault      int
	Task, From string // where it fired, and who had sent what set it off
	At         time.Duration
}

// cause is the error of a fault that has one.
func (s firing) cause(code codes.Code, what string) error {
	return errs.New(code, "%s %d: %s", injected, s.Fault, what)
}

const injected = "injected fault"

// injector decides when faults fire on the tasks of one process. It is safe for concurrent use.
type injector struct {
	clock   sched.Scheduler
	backend backend // nil on a real node, which leaves faults on the cluster to the experiment

	holds atomic.Int64 // how many kernels and messages have been made to wait, heartbeats aside

	mu sync.Mutex
	runState
	hosts      map[string]*host
	matched    map[int]int          // how many fault points each fault has matched
	randoms    map[place]*rand.Rand // for each place apart, so that what happens elsewhere doesn't shift them
	iterations map[[2]string]int    // of each task's nodes, in this step
	firings    []firing
	trace      []Event
	isFailing  bool          // the trace has a failure since its last success
	recorded   *[]faultPoint // if set, it gets them all
	waiters    []func()      // called once, at the next firing or change of the conditions
	cancelStep func()
}

type place struct {
	do         Action
	task, from string
}

func newInjector(clock sched.Scheduler) *injector {
	in := &injector{clock: clock, hosts: map[string]*host{}}
	in.reset(runState{Step: -1})
	return in
}

// reset starts a run. The lock is held, or not yet needed.
func (in *injector) reset(b runState) {
	in.runState, in.firings, in.trace = b, nil, nil
	in.matched, in.randoms, in.iterations = map[int]int{}, map[place]*rand.Rand{}, map[[2]string]int{}
}

func (in *injector) now() time.Duration { return in.clock.Now().Sub(in.Start) }

// beginStep sets off the faults that are timed from a step, or with -1 begins a round.
func (in *injector) beginStep(step int, cancel func()) {
	in.mu.Lock()
	in.Step, in.cancelStep = step, cancel
	in.Steps++
	if in.StepAt = 0; step >= 0 {
		in.StepAt = in.now()
	}
	clear(in.iterations)
	isFirst := in.Steps == 1
	in.mu.Unlock()
	in.setTimers(isFirst)
}

func (in *injector) setTimers(isFirst bool) {
	in.mu.Lock()
	b, now := in.runState, in.now()
	in.mu.Unlock()
	for i, f := range b.Faults {
		wait := f.At - now
		switch {
		case f.waitsFor() != onTime || !in.owns(f), f.Step == nil && !isFirst, f.Step != nil && *f.Step != b.Step:
			continue
		case f.Step != nil:
			wait += b.StepAt
		}
		if due := func() { in.fireTimed(b.Start, i) }; wait > 0 {
			in.clock.After(wait, due)
		} else {
			due()
		}
	}
}

// owns reports whether this process is the one to time a fault.
func (in *injector) owns(f Fault) bool {
	if classes[f.Do] == onCluster {
		return in.backend != nil
	}
	return in.hostOf(f.Task) != nil
}

func (in *injector) hostOf(task string) *host {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.hosts[task]
}

// fireTimed fires a timed fault if its counts and probability allow, unless its run is over.
func (in *injector) fireTimed(run time.Time, fault int) {
	in.mu.Lock()
	isOn := in.Start.Equal(run) && in.shouldFire(fault, faultPoint{})
	s := firing{Fault: fault, At: in.now()}
	if isOn {
		s.Task = in.Faults[fault].Task
	}
	in.mu.Unlock()
	if isOn {
		in.apply(s)
	}
}

// reach sets off the faults that match a fault point. It returns the first that acts on the fault point itself, if any.
func (in *injector) reach(o faultPoint) (found *Fault, hit firing) {
	var others []firing
	in.mu.Lock()
	if in.recorded == nil && (len(in.Faults) == 0 || in.IsStopped) {
		in.mu.Unlock()
		return nil, hit
	}
	now := in.now()
	if o.step, o.since = in.Step, now-in.StepAt; o.class == onKernel {
		o.iteration = in.iterations[[2]string{o.task, o.node}]
		in.iterations[[2]string{o.task, o.node}]++
	}
	if in.recorded != nil && !o.isHeartbeat() {
		*in.recorded = append(*in.recorded, o)
	}
	for i := range in.Faults {
		f := &in.Faults[i]
		isDirect, isEarly := classes[f.Do] == o.class, f.Step == nil && now < f.At || f.Step != nil && o.since < f.At
		switch {
		case isDirect && found != nil || isEarly || !f.matches(o) || !in.shouldFire(i, o):
		case isDirect:
			found, hit = f, firing{i, o.task, o.from, now}
		default:
			others = append(others, firing{i, cmp.Or(f.Task, o.task), o.from, now})
		}
	}
	in.mu.Unlock()
	if found != nil {
		in.record(hit)
	}
	for _, s := range others {
		in.apply(s)
	}
	return found, hit
}

// shouldFire reports whether a fault that matches is set off. The lock is held.
func (in *injector) shouldFire(fault int, o faultPoint) bool {
	f := &in.Faults[fault]
	if in.matched[fault]++; in.IsStopped || in.matched[fault] <= f.Skip || in.FireCounts[fault] >= f.maxFirings() {
		return false
	}
	if p := (place{f.Do, o.task, o.from}); f.Probability > 0 {
		if in.randoms[p] == nil {
			in.randoms[p] = rand.New(rand.NewPCG(in.Seed, hashOf(string(p.do), p.task, p.from)))
		}
		if in.randoms[p].Float64() >= f.Probability {
			return false
		}
	}
	in.FireCounts[fault]++
	return true
}

func hashOf(words ...string) uint64 {
	hash := fnv.New64a()
	for _, word := range words {
		hash.Write(append([]byte(word), 0))
	}
	return hash.Sum64()
}

// faultOf returns the zero Fault for a firing of an earlier run.
func (in *injector) faultOf(s firing) Fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	if s.Fault < 0 || s.Fault >= len(in.Faults) {
		return Fault{}
	}
	return in.Faults[s.Fault]
}

// apply does what a fault does to an actor or to the cluster.
func (in *injector) apply(s firing) {
	f := in.faultOf(s)
	if classes[f.Do] == onActor {
		if h := in.hostOf(s.Task); h != nil {
			h.crashActor(pendingCrash{f, s})
		}
		return
	}
	if in.record(s); in.backend != nil {
		in.applyToCluster(f, s)
	}
}

// record notes that a fault has fired. On a real node, one on the cluster is so far only asked for.
func (in *injector) record(s firing) {
	f := in.faultOf(s)
	in.mu.Lock()
	in.firings = append(in.firings, s)
	in.mu.Unlock()
	if in.backend != nil || classes[f.Do] != onCluster {
		in.note(func() Event { return f.event(FaultEvent, s) })
	}
	in.wakeWaiters()
}

func (in *injector) allFirings() []firing {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.firings
}
