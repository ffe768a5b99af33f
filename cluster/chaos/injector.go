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

// board is the state of a run's faults. The experiment's process keeps it, and sends it to real nodes.
type board struct {
	Faults     []Fault
	Seed       uint64
	Start      time.Time
	IsTracing  bool
	Steps      int // how many have begun, in all rounds
	Step       int // the newest, or -1
	StepAt     time.Duration
	Spent      []int    // how often each fault has been set off
	Conditions []strike // the lasting faults that are in force
	IsStopped  bool
}

// strike is one firing of a fault.
type strike struct {
	Fault      int
	Task, From string // where it struck, and who had sent what set it off
	At         time.Duration
}

// cause is the error of a fault that has one.
func (s strike) cause(code codes.Code, what string) error {
	return errs.New(code, "%s %d: %s", injected, s.Fault, what)
}

const injected = "injected fault"

// injector decides when faults strike the tasks of one process. It is safe for concurrent use.
type injector struct {
	clock sched.Scheduler
	stage stage // nil on a real node, which leaves faults on the cluster to the experiment

	holds atomic.Int64 // how many kernels and messages have been made to wait, heartbeats aside

	mu sync.Mutex
	board
	hosts      map[string]*host
	matched    map[int]int          // how many occasions each fault has matched
	dice       map[place]*rand.Rand // for each place apart, so that what happens elsewhere doesn't shift them
	iterations map[[2]string]int    // of each task's nodes, in this step
	strikes    []strike
	trace      []Event
	isFailing  bool        // the trace has a failure since its last success
	survey     *[]occasion // if set, it gets them all
	waiters    []func()    // called once, at the next strike or change of the conditions
	cancelStep func()
}

type place struct {
	do         Action
	task, from string
}

func newInjector(clock sched.Scheduler) *injector {
	in := &injector{clock: clock, hosts: map[string]*host{}}
	in.reset(board{Step: -1})
	return in
}

// reset starts a run. The lock is held, or not yet needed.
func (in *injector) reset(b board) {
	in.board, in.strikes, in.trace = b, nil, nil
	in.matched, in.dice, in.iterations = map[int]int{}, map[place]*rand.Rand{}, map[[2]string]int{}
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
	b, now := in.board, in.now()
	in.mu.Unlock()
	for i, f := range b.Faults {
		wait := f.At - now
		switch {
		case f.waitsFor() != onTime || !in.owns(f), f.Step == nil && !isFirst, f.Step != nil && *f.Step != b.Step:
			continue
		case f.Step != nil:
			wait += b.StepAt
		}
		if due := func() { in.offer(b.Start, i) }; wait > 0 {
			in.clock.After(wait, due)
		} else {
			due()
		}
	}
}

// owns reports whether this process is the one to time a fault.
func (in *injector) owns(f Fault) bool {
	if classes[f.Do] == onCluster {
		return in.stage != nil
	}
	return in.hostOf(f.Task) != nil
}

func (in *injector) hostOf(task string) *host {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.hosts[task]
}

// offer gives a timed fault its chance, unless its run is over.
func (in *injector) offer(run time.Time, fault int) {
	in.mu.Lock()
	isOn := in.Start.Equal(run) && in.draw(fault, occasion{})
	s := strike{Fault: fault, At: in.now()}
	if isOn {
		s.Task = in.Faults[fault].Task
	}
	in.mu.Unlock()
	if isOn {
		in.land(s)
	}
}

// meet sets off the faults that match an occasion. It returns the first that acts on the occasion itself, if any.
func (in *injector) meet(o occasion) (found *Fault, hit strike) {
	var others []strike
	in.mu.Lock()
	if in.survey == nil && (len(in.Faults) == 0 || in.IsStopped) {
		in.mu.Unlock()
		return nil, hit
	}
	now := in.now()
	if o.step, o.since = in.Step, now-in.StepAt; o.class == onKernel {
		o.iteration = in.iterations[[2]string{o.task, o.node}]
		in.iterations[[2]string{o.task, o.node}]++
	}
	if in.survey != nil && !o.isHeartbeat() {
		*in.survey = append(*in.survey, o)
	}
	for i := range in.Faults {
		f := &in.Faults[i]
		isDirect, isEarly := classes[f.Do] == o.class, f.Step == nil && now < f.At || f.Step != nil && o.since < f.At
		switch {
		case isDirect && found != nil || isEarly || !f.matches(o) || !in.draw(i, o):
		case isDirect:
			found, hit = f, strike{i, o.task, o.from, now}
		default:
			others = append(others, strike{i, cmp.Or(f.Task, o.task), o.from, now})
		}
	}
	in.mu.Unlock()
	if found != nil {
		in.record(hit)
	}
	for _, s := range others {
		in.land(s)
	}
	return found, hit
}

// draw reports whether a fault that matches is set off. The lock is held.
func (in *injector) draw(fault int, o occasion) bool {
	f := &in.Faults[fault]
	if in.matched[fault]++; in.IsStopped || in.matched[fault] <= f.Skip || in.Spent[fault] >= f.most() {
		return false
	}
	if f.Probability > 0 && in.diceAt(place{f.Do, o.task, o.from}).Float64() >= f.Probability {
		return false
	}
	in.Spent[fault]++
	return true
}

func (in *injector) diceAt(p place) *rand.Rand {
	if in.dice[p] == nil {
		in.dice[p] = rand.New(rand.NewPCG(in.Seed, hashOf(string(p.do), p.task, p.from)))
	}
	return in.dice[p]
}

func hashOf(words ...string) uint64 {
	hash := fnv.New64a()
	for _, word := range words {
		hash.Write(append([]byte(word), 0))
	}
	return hash.Sum64()
}

// faultOf returns the zero Fault for a strike of an earlier run.
func (in *injector) faultOf(s strike) Fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	if s.Fault < 0 || s.Fault >= len(in.Faults) {
		return Fault{}
	}
	return in.Faults[s.Fault]
}

// land does what a fault does to an actor or to the cluster.
func (in *injector) land(s strike) {
	f := in.faultOf(s)
	if classes[f.Do] == onActor {
		if h := in.hostOf(s.Task); h != nil {
			h.hunt(f, s)
		}
		return
	}
	if in.record(s); in.stage != nil {
		in.enact(f, s)
	}
}

// record notes that a fault has struck. On a real node, one on the cluster is so far only asked for.
func (in *injector) record(s strike) {
	f := in.faultOf(s)
	in.mu.Lock()
	in.strikes = append(in.strikes, s)
	in.mu.Unlock()
	if in.stage != nil || classes[f.Do] != onCluster {
		in.note(func() Event { return f.event(FaultEvent, s) })
	}
	in.wakeWaiters()
}

func (in *injector) allStrikes() []strike {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.strikes
}
