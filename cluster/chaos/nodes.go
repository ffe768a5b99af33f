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

// CanSuffer reports whether a fault can strike these nodes. Only a process that the experiment has started gets a signal.
func (n Nodes) CanSuffer(f Fault) bool {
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
		if !nodes.CanSuffer(f) {
			return nil, errs.Invalid("%s: %s needs a process that the experiment has started", f.origin(i), f.Do)
		}
	}
	r := &realStage{Nodes: nodes, lab: l, in: newInjector(sched.System{}), remotes: map[string]*remote{}}
	r.in.stage = r
	r.in.newHost(client, sched.System{})
	t := l.newTrial(scenario, r.in)
	t.in.IsTracing, t.result.IsReal = true, true
	result, err := t.conduct(ctx)
	if err = cmp.Or(r.failure(), err); err != nil {
		return nil, err
	}
	return result, nil
}

// steerer is the client by which an experiment reaches its agents. No fault touches its links.
const (
	steerer      = "steerer"
	steererIndex = 1
)

// realStage is a stage of real nodes.
type realStage struct {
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
	err     error              // the first of the stage's own
}

// remote is one life of one task.
type remote struct {
	task     string
	name     device.Name
	ordering sync.Mutex // so that an older board never follows a newer

	// The stage's lock guards the rest.
	isHeard         bool // a listener waits for its strikes
	strikes, events int
	census          map[string]int
}

func (r *realStage) open(ctx context.Context) (_ []troupe.Option, err error) {
	r.ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if r.Cluster == nil {
		if r.processes, err = newProcesses(r.Command, &r.lab.workload); err != nil {
			return nil, err
		}
		r.Cluster = r.processes.spec
	}
	if r.node, err = cluster.Start(cluster.Config{Spec: r.Cluster, Task: steererIndex, TLS: r.TLS, Timeouts: r.lab.workload.Timeouts}); err != nil {
		return nil, err
	}
	if r.session, err = r.node.NewSession(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, r.cancel)()
	for _, task := range r.lab.tasks {
		r.revive(task)
	}
	r.each(func(to *remote) { r.fail(r.order(to, true)) })
	return []troupe.Option{troupe.WithCluster(r.Cluster), troupe.WithTLS(r.TLS), troupe.WithFaults(r.in.hostOf(client))}, r.failure()
}

func (r *realStage) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, err)
}

func (r *realStage) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// revive gives a task a life, unless it has one.
func (r *realStage) revive(task string) {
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

func (r *realStage) kill(task string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.processes != nil {
		delete(r.remotes, task)
		r.processes.kill(task)
	}
}

func (r *realStage) conform(task string) {
	switch {
	case task == "" || task == client || r.processes == nil:
	case r.in.isUnder(task, Crash):
		r.kill(task)
	default:
		r.revive(task)
		r.mu.Lock()
		r.err = cmp.Or(r.err, r.processes.freeze(task, r.in.isUnder(task, Freeze)))
		r.mu.Unlock()
	}
	r.exchange()
}

func (r *realStage) exchange() {
	r.each(func(to *remote) {
		if r.order(to, true) != nil { // Its link may have been lost while it was frozen.
			_ = r.order(to, true) // If it has been killed meanwhile, its next life gets the board.
		}
	})
}

// each does something, side by side, for each task that can answer.
func (r *realStage) each(do func(*remote)) {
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

// order sends a task the board, or else waits for its next strike, and takes in its news.
func (r *realStage) order(to *remote, withBoard bool) error {
	o, d, err := r.ask(to, withBoard)
	if err != nil {
		return err
	}
	for _, s := range r.merge(to, o, d) {
		r.in.land(s)
	}
	return nil
}

func (r *realStage) ask(to *remote, withBoard bool) (o order, d dispatch, err error) {
	if withBoard {
		to.ordering.Lock()
		defer to.ordering.Unlock()
		o.Board = r.in.snapshot()
	}
	r.mu.Lock()
	o.Strikes, o.Events = to.strikes, to.events
	isAlive := r.remotes[to.task] == to
	r.mu.Unlock()
	if !isAlive {
		return o, d, errs.Invalid("task %s has been killed", to.task)
	}
	query, _ := json.Marshal(o) // Every field can be encoded.
	answer, err := r.session.Ask(r.ctx, to.name, cluster.FaultsTopic, query)
	if err != nil {
		return o, d, fmt.Errorf("%w%s", err, r.processes.lastWords(to.task))
	}
	return o, d, json.Unmarshal(answer, &d)
}

// merge adopts what is new. Orders overlap, so some of it may have come already.
func (r *realStage) merge(from *remote, o order, d dispatch) []strike {
	r.mu.Lock()
	defer r.mu.Unlock()
	strikes, events := d.Strikes[min(from.strikes-o.Strikes, len(d.Strikes)):], d.Events[min(from.events-o.Events, len(d.Events)):]
	from.strikes, from.events, from.census = from.strikes+len(strikes), from.events+len(events), d.Census
	if !from.isHeard && o.Board != nil && o.Board.Steps > 0 && r.ctx.Err() == nil {
		from.isHeard = true
		r.listeners.Go(func() { r.listen(from) })
	}
	return r.in.adopt(strikes, events)
}

// listen hears of a task's strikes as they happen, since some call for a signal.
func (r *realStage) listen(to *remote) {
	for err := error(nil); err == nil && !r.in.isStopped(); {
		err = r.order(to, false)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	to.isHeard = false
}

func (r *realStage) census() map[string]map[string]int {
	r.exchange()
	counts := map[string]map[string]int{client: r.in.hostOf(client).count()}
	r.mu.Lock()
	defer r.mu.Unlock()
	for task, remote := range r.remotes {
		counts[task] = remote.census
	}
	return counts
}

func (r *realStage) close() int {
	if r.in.stop(); r.session != nil {
		r.exchange()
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

func (in *injector) snapshot() *board {
	in.mu.Lock()
	defer in.mu.Unlock()
	b := in.board
	b.Spent = slices.Clone(b.Spent)
	return &b
}

// adopt takes in what a real node has seen. It returns the strikes on the cluster that it asks for, unless another was first.
func (in *injector) adopt(strikes []strike, events []Event) (asked []strike) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range strikes {
		if s.Fault < 0 || s.Fault >= len(in.Faults) {
			continue
		}
		if f := &in.Faults[s.Fault]; classes[f.Do] != onCluster {
			in.strikes = append(in.strikes, s)
		} else if in.Spent[s.Fault] < f.most() {
			asked = append(asked, s)
		}
		in.Spent[s.Fault]++
	}
	if in.IsTracing {
		in.trace = append(in.trace, events...)
	}
	return asked
}
