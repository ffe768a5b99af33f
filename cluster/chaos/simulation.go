package chaos

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/internal/sched"
)

// stage is where a run's tasks are: in a simulation, or in real processes.
type stage interface {
	// open starts the tasks, and returns how a runtime joins them.
	open(ctx context.Context) ([]troupe.Option, error)
	// kill ends a task's life.
	kill(task string)
	// conform kills, starts, freezes or thaws a task, to suit the conditions that it is under. It may be "".
	conform(task string)
	// exchange tells the tasks of the injector's board, and the injector of what has struck them.
	exchange()
	// census counts the actors of each task, by kind.
	census() map[string]map[string]int
	// close ends the tasks. It returns how many of their goroutines were left waiting, if it can tell.
	close() (left int)
}

// The simulated machines.
const (
	defaultLatency = 100 * time.Microsecond
	defaultGbps    = 10
	startsWithin   = 200 * time.Microsecond // of a goroutine
)

// simulation is a stage on one thread.
type simulation struct {
	*sched.Simulation
	lab      *Lab
	in       *injector
	scenario Scenario
	system   *actor.ActorSystem
	spec     cluster.Spec
	seats    map[string]*seat // by task
	machines []*machine       // of every life
	codec    tcp.Codec
	err      error // why a task could not start
}

// seat is a task's place in the cluster, which one machine after another fills.
type seat struct {
	job     string
	index   int
	machine *machine
}

// machine is one life of a task, and its [cluster.Network].
type machine struct {
	*host
	simulation *simulation
	process    *sched.Process
	node       *cluster.Node // nil for the client
	accept     network.Acceptor
	ends       []*end
}

func (l *Lab) newSimulation(scenario Scenario, system *actor.ActorSystem) *simulation {
	s := &simulation{
		Simulation: sched.NewSimulation(scenario.Seed), lab: l, scenario: scenario, system: system,
		spec: cluster.Spec{}, seats: map[string]*seat{},
	}
	s.scenario.Latency, s.scenario.Gbps = cmp.Or(scenario.Latency, defaultLatency), cmp.Or(scenario.Gbps, defaultGbps)
	s.Patience = 0 // The conductor watches each call for a hang, and a run may have any number.
	s.in = newInjector(s.Simulation)
	s.in.stage = s
	s.seats[client] = &seat{machine: s.newMachine(client)}
	for job, count := range l.workload.Cluster {
		for index := range count {
			task := taskName(job, index) // which serves as HOST:PORT too
			s.seats[task], s.spec[job] = &seat{job: job, index: index}, append(s.spec[job], task)
		}
	}
	return s
}

func (s *simulation) newMachine(task string) *machine {
	m := &machine{simulation: s, process: s.NewProcess(startsWithin)}
	m.host, s.machines = s.in.newHost(task, m.process), append(s.machines, m)
	return m
}

func (s *simulation) open(context.Context) ([]troupe.Option, error) {
	for _, task := range s.lab.tasks {
		s.start(task)
	}
	own := s.seats[client].machine
	return []troupe.Option{troupe.WithCluster(s.spec), troupe.WithActorSystem(s.system), troupe.WithNetwork(own), troupe.WithFaults(own.host)}, s.err
}

func (s *simulation) start(task string) {
	w, seat, passes := &s.lab.workload, s.seats[task], new(compile.Passes)
	m := s.newMachine(task)
	seat.machine = m
	err := m.addPass(passes)
	if err == nil {
		m.node, err = cluster.Start(cluster.Config{
			Spec: s.spec, Job: seat.job, Task: seat.index, Devices: w.Devices, Ops: s.lab.ops, Passes: passes, Files: w.Files,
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
	m := s.seats[task].machine
	if m == nil || m.isDead.Load() {
		return
	}
	for _, e := range m.ends {
		e.Close()
	}
	m.isDead.Store(true)
	m.process.Thaw()
	m.process.Go(func() { m.node.Close() })
}

func (s *simulation) conform(task string) {
	if task == "" {
		return
	}
	if s.in.isUnder(task, Crash) {
		s.kill(task)
		return
	}
	if s.seats[task].machine.isDead.Load() {
		s.start(task)
	}
	if process := s.seats[task].machine.process; s.in.isUnder(task, Freeze) {
		process.Freeze()
	} else {
		process.Thaw()
	}
}

func (*simulation) exchange() {} // All the tasks share the injector.

func (s *simulation) census() map[string]map[string]int {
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
	s.Sleep(2 * longestFault) // With no link left it costs nothing, and stalled kernels come to their ends.
	return s.End()
}
