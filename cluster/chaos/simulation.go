package chaos

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/internal/sched"
)

// backend is where a run's tasks are: in a simulation, or in real processes.
type backend interface {
	// open starts the tasks, and returns how a runtime joins them.
	open(ctx context.Context) ([]troupe.Option, error)
	// kill ends a task's incarnation.
	kill(task string)
	// reconcile kills, starts, freezes or thaws a task, to suit the conditions that it is under. It may be "".
	reconcile(task string)
	// syncState tells the tasks of the injector's state, and the injector of what has fired on them.
	syncState()
	// actorCounts counts the actors of each task, by kind.
	actorCounts() map[string]map[string]int
	// close ends the tasks. It returns how many of their goroutines were left waiting, if it can tell.
	close() (left int)
}

// The simulated machines.
const (
	defaultLatency = 100 * time.Microsecond
	defaultGbps    = 10
	maxStartDelay  = 200 * time.Microsecond // of a goroutine
)

// simulation is a backend on one thread.
type simulation struct {
	*sched.Simulation
	lab      *Lab
	in       *injector
	scenario Scenario
	system   *actor.ActorSystem
	spec     cluster.Spec
	current  map[string]*machine // by task
	machines []*machine          // of every incarnation
	codec    tcp.Codec
	epoch    time.Time
	err      error // why a task could not start
}

// machine is one incarnation of a task, and its [cluster.Network].
type machine struct {
	*host
	simulation *simulation
	process    *sched.Process
	node       *cluster.Node // nil for the client
	accept     network.Acceptor
	endpoints  []*endpoint
}

func (l *Lab) newSimulation(scenario Scenario, system *actor.ActorSystem) *simulation {
	s := &simulation{
		Simulation: sched.NewSimulation(scenario.Seed), lab: l, scenario: scenario, system: system,
		spec: cluster.Spec{}, current: map[string]*machine{},
	}
	s.scenario.Latency, s.scenario.Gbps = cmp.Or(scenario.Latency, defaultLatency), cmp.Or(scenario.Gbps, defaultGbps)
	s.Patience = 0 // The trial watches each call for a hang, and a run may have any number.
	s.in, s.epoch = newInjector(s.Simulation), s.Now()
	s.in.backend = s
	s.newMachine(client)
	for job, count := range l.workload.Cluster {
		for index := range count {
			s.spec[job] = append(s.spec[job], taskName(job, index)) // It serves as HOST:PORT too.
		}
	}
	return s
}

func (s *simulation) newMachine(task string) *machine {
	m := &machine{simulation: s, process: s.NewProcess(maxStartDelay)}
	m.host, s.current[task], s.machines = s.in.newHost(task, m.process), m, append(s.machines, m)
	return m
}

func (s *simulation) open(context.Context) ([]troupe.Option, error) {
	for _, task := range s.lab.tasks {
		s.start(task)
	}
	own := s.current[client]
	return []troupe.Option{troupe.WithCluster(s.spec), troupe.WithActorSystem(s.system), troupe.WithNetwork(own), troupe.WithFaults(own.host)}, s.err
}

func (s *simulation) start(task string) {
	w, m, passes := &s.lab.workload, s.newMachine(task), new(compile.Passes)
	job, number, _ := strings.Cut(task, ":")
	index, _ := strconv.Atoi(number) // taskName wrote it.
	err := m.addPass(passes)
	if err == nil {
		m.node, err = cluster.Start(cluster.Config{
			Spec: s.spec, Job: job, Task: index, Devices: w.Devices, Ops: s.lab.ops, Passes: passes, Files: w.Files,
			Timeouts: w.Timeouts, Network: m, System: s.system, Faults: m.host,
		})
	}
	if s.err = cmp.Or(s.err, err); err != nil {
		m.isDead.Store(true)
		return
	}
	for _, dir := range slices.Sorted(maps.Keys(w.readOnly)) {
		m.node.Mount(dir, w.readOnly[dir])
	}
}

func (s *simulation) kill(task string) {
	m := s.current[task]
	if m == nil || m.isDead.Load() {
		return
	}
	for _, e := range m.endpoints {
		e.Close()
	}
	m.isDead.Store(true)
	m.process.Thaw()
	m.process.Go(func() { m.node.Close() })
}

func (s *simulation) reconcile(task string) {
	if task == "" {
		return
	}
	if s.in.isUnder(task, Crash) {
		s.kill(task)
		return
	}
	if s.current[task].isDead.Load() {
		s.start(task)
	}
	if process := s.current[task].process; s.in.isUnder(task, Freeze) {
		process.Freeze()
	} else {
		process.Thaw()
	}
}

func (*simulation) syncState() {} // All the tasks share the injector.

func (s *simulation) actorCounts() map[string]map[string]int {
	counts := map[string]map[string]int{}
	for _, m := range s.machines {
		if counts[m.task] == nil {
			counts[m.task] = map[string]int{}
		}
		for kind, count := range m.count() {
			counts[m.task][kind] += count
		}
	}
	return counts
}

func (s *simulation) close() int {
	s.in.stop()
	for _, task := range s.lab.tasks {
		s.kill(task)
	}
	s.Sleep(2 * maxFaultTime) // With no link left it costs nothing, and stalled kernels come to their ends.
	return s.End()
}
