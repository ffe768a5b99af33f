package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Nodes are real nodes for a scenario to run on. Give either Command or Cluster.
type Nodes struct {
	// Command starts a node, as {"troupe", "node"} does. The lab runs it for each task, on loopback and with more
	// of that command's flags, and ends those processes. Crashes and freezes are then SIGKILL and SIGSTOP.
	Command []string
	// Cluster is nodes that are running, with faults allowed and no other client. They can't be crashed or frozen.
	Cluster cluster.Spec
	TLS     *cluster.TLS // for Cluster
}

// Supports reports whether a fault can be injected into these nodes. Only a process that the experiment has started gets a signal.
func (n Nodes) Supports(f Fault) bool {
	return !f.Do.isOneOf(Crash, Restart, Freeze) || f.Task != client && n.Cluster == nil
}

// RunOn runs a scenario in real time on real nodes, and holds it to the same invariants. It can't be replayed
// exactly. A node counts the matches of a fault for itself, and one that sets off a signal runs on until that comes.
func (l *Lab) RunOn(ctx context.Context, nodes Nodes, scenario Scenario) (*Result, error) {
	scenario, err := scenario.checked(l.tasks)
	if err != nil {
		return nil, err
	}
	if (len(nodes.Command) == 0) == (nodes.Cluster == nil) {
		return nil, errs.Invalid("real nodes need either a Command or a Cluster")
	}
	for i, f := range scenario.Faults {
		if !nodes.Supports(f) {
			return nil, errs.Invalid("%s: %s needs a process that the experiment has started", f.origin(i), f.Do)
		}
	}
	r := &realBackend{Nodes: nodes, lab: l, in: newInjector(sched.System{}), remotes: map[string]*remote{}}
	r.in.backend = r
	r.in.newHost(client, sched.System{})
	t := l.newTrial(scenario, r.in)
	t.in.IsTracing, t.result.IsReal = true, true
	result, err := t.execute(ctx)
	if err = cmp.Or(r.failure(), err); err != nil {
		return nil, err
	}
	return result, nil
}

// controller is the client by which an experiment reaches its agents. No fault touches its links.
const (
	controller      = "controller"
	controllerIndex = 1
)

// realBackend is a backend of real nodes.
type realBackend struct {
	Nodes
	lab       *Lab
	in        *injector
	ctx       context.Context
	cancel    func()
	node      *cluster.Node
	session   *actors.Session
	processes *processes // nil for a Cluster
	listeners sync.WaitGroup

	mu      sync.Mutex
	remotes map[string]*remote // of the tasks that are alive
	err     error              // the first of the backend's own
}

// remote is one incarnation of one task.
type remote struct {
	task     string
	name     device.Name
	ordering sync.Mutex // so that an older state never follows a newer

	// The backend's lock guards the rest.
	hasListener     bool // a listener waits for its firings
	firings, events int
	actorCounts     map[string]int
}

func (r *realBackend) open(ctx context.Context) (_ []troupe.Option, err error) {
	r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if r.Cluster == nil {
		if r.processes, err = newProcesses(r.Command, &r.lab.workload); err != nil {
			return nil, err
		}
		r.Cluster = r.processes.spec
	}
	if r.node, err = cluster.Start(cluster.Config{Spec: r.Cluster, Task: controllerIndex, TLS: r.TLS, Timeouts: r.lab.workload.Timeouts}); err != nil {
		return nil, err
	}
	if r.session, err = r.node.NewSession(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, r.cancel)()
	for _, task := range r.lab.tasks {
		r.ensureStarted(task)
	}
	r.each(func(to *remote) { r.fail(r.poll(to, true)) })
	return []troupe.Option{troupe.WithCluster(r.Cluster), troupe.WithTLS(r.TLS), troupe.WithFaults(r.in.hostOf(client))}, r.failure()
}

func (r *realBackend) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, err)
}

func (r *realBackend) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// ensureStarted starts a task, unless it is running.
func (r *realBackend) ensureStarted(task string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.remotes[task] != nil || r.ctx.Err() != nil {
		return
	}
	tasks := r.session.Tasks()
	i := slices.IndexFunc(tasks, func(name device.Name) bool { return shortName(name.String()) == task })
	if i < 0 {
		r.err = cmp.Or(r.err, errs.Invalid("the workload needs task %s, which is not in the cluster", task))
		return
	}
	if r.processes != nil {
		r.err = cmp.Or(r.err, r.processes.start(task))
	}
	r.remotes[task] = &remote{task: task, name: tasks[i]}
}

func (r *realBackend) kill(task string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.processes != nil {
		delete(r.remotes, task)
		r.processes.kill(task)
	}
}

func (r *realBackend) reconcile(task string) {
	switch {
	case task == "" || task == client || r.processes == nil:
	case r.in.isUnder(task, Crash):
		r.kill(task)
	default:
		r.ensureStarted(task)
		r.mu.Lock()
		r.err = cmp.Or(r.err, r.processes.freeze(task, r.in.isUnder(task, Freeze)))
		r.mu.Unlock()
	}
	r.syncState()
}

func (r *realBackend) syncState() {
	r.each(func(to *remote) {
		if r.poll(to, true) != nil { // Its link may have been lost while it was frozen.
			_ = r.poll(to, true) // If it has been killed meanwhile, its next incarnation gets the state.
		}
	})
}

// each does something, side by side, for each task that can answer.
func (r *realBackend) each(do func(*remote)) {
	r.mu.Lock()
	remotes := slices.Collect(maps.Values(r.remotes))
	r.mu.Unlock()
	var all sync.WaitGroup
	for _, to := range remotes {
		if !r.in.isUnder(to.task, Freeze) {
			all.Go(func() { do(to) })
		}
	}
	all.Wait()
}

// poll sends a task the state, or else waits for its next firing, and applies what has happened there.
func (r *realBackend) poll(to *remote, withState bool) error {
	o, d, err := r.ask(to, withState)
	if err != nil {
		return err
	}
	for _, s := range r.merge(to, o, d) {
		r.in.apply(s)
	}
	return nil
}

func (r *realBackend) ask(to *remote, withState bool) (o agentRequest, d agentReply, err error) {
	if withState {
		to.ordering.Lock()
		defer to.ordering.Unlock()
		o.State = r.in.snapshot()
	}
	r.mu.Lock()
	o.Firings, o.Events = to.firings, to.events
	isAlive := r.remotes[to.task] == to
	r.mu.Unlock()
	if !isAlive {
		return o, d, errs.Invalid("task %s has been killed", to.task)
	}
	query, _ := json.Marshal(o) // Every field can be encoded.
	answer, err := r.session.Ask(r.ctx, to.name, cluster.FaultsTopic, query)
	if err != nil {
		return o, d, fmt.Errorf("%w%s", err, r.processes.logTail(to.task))
	}
	return o, d, json.Unmarshal(answer, &d)
}

// merge adopts what is new. Requests overlap, so some of it may have come already.
func (r *realBackend) merge(from *remote, o agentRequest, d agentReply) []firing {
	r.mu.Lock()
	defer r.mu.Unlock()
	firings, events := d.Firings[min(from.firings-o.Firings, len(d.Firings)):], d.Events[min(from.events-o.Events, len(d.Events)):]
	from.firings, from.events, from.actorCounts = from.firings+len(firings), from.events+len(events), d.ActorCounts
	if !from.hasListener && o.State != nil && o.State.Steps > 0 && r.ctx.Err() == nil {
		from.hasListener = true
		r.listeners.Go(func() { r.listen(from) })
	}
	return r.in.adopt(firings, events)
}

// listen receives a task's firings as they happen, since some call for a signal.
func (r *realBackend) listen(to *remote) {
	for err := error(nil); err == nil && !r.in.isStopped(); {
		err = r.poll(to, false)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	to.hasListener = false
}

func (r *realBackend) actorCounts() map[string]map[string]int {
	r.syncState()
	counts := map[string]map[string]int{client: r.in.hostOf(client).count()}
	r.mu.Lock()
	defer r.mu.Unlock()
	for task, remote := range r.remotes {
		counts[task] = remote.actorCounts
	}
	return counts
}

func (r *realBackend) close() int {
	if r.in.stop(); r.session != nil {
		r.syncState()
	}
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.listeners.Wait()
	if r.node != nil {
		r.node.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes.close()
	return 0
}

func (in *injector) snapshot() *runState {
	in.mu.Lock()
	defer in.mu.Unlock()
	b := in.runState
	b.FireCounts = slices.Clone(b.FireCounts)
	return &b
}

// adopt takes in what a real node has seen. It returns the firings on the cluster that it asks for, unless another was first.
func (in *injector) adopt(firings []firing, events []Event) (asked []firing) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range firings {
		if s.Fault < 0 || s.Fault >= len(in.Faults) {
			continue
		}
		if f := &in.Faults[s.Fault]; classes[f.Do] != onCluster {
			in.firings = append(in.firings, s)
		} else if in.FireCounts[s.Fault] < f.maxFirings() {
			asked = append(asked, s)
		}
		in.FireCounts[s.Fault]++
	}
	if in.IsTracing {
		in.trace = append(in.trace, events...)
	}
	return asked
}
