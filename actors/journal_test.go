package actors_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// loggedWorld is a client and three workers that share a log.
type loggedWorld struct {
	*world
	log bytes.Buffer
}

type logLine struct{ Level, Task, Step, Device, Node, Peer, Code, Error string }

func newLoggedWorld(t *testing.T, seed uint64, ops ...op.Op) *loggedWorld {
	w := &loggedWorld{world: newWorld(t, seed, 0, ops...)}
	w.client, w.workers = w.startLogged(device.Task("chief", 0), ""), make([]*actors.Task, 3)
	var members []actors.Member
	for task := range w.workers {
		w.startLoggedWorker(task)
		members = append(members, actors.Member{Task: device.Task("worker", task), Address: address(task)})
	}
	var err error
	w.session, err = w.client.NewSession(members...)
	expect.OK(t, err)
	return w
}

func (w *loggedWorld) startLogged(name device.Name, address string) *actors.Task {
	log := zerolog.New(&w.log).Level(zerolog.InfoLevel)
	config := actors.Config{Name: name, Address: address, Ops: w.ops, Network: w.network, System: system, Log: log}
	sched.Set(&config, w.Simulation)
	task := actors.Start(config)
	w.t.Cleanup(task.Close)
	return task
}

func (w *loggedWorld) startLoggedWorker(task int) {
	w.workers[task] = w.startLogged(device.Task("worker", task), address(task))
	w.network.Listen(address(task), w.workers[task].Accept)
}

// lines takes what has been logged, once all is quiet.
func (w *loggedWorld) lines() (lines []logLine) {
	w.Sleep(time.Second)
	for decoder := json.NewDecoder(&w.log); decoder.More(); {
		var line logLine
		expect.OK(w.t, decoder.Decode(&line))
		lines = append(lines, line)
	}
	return lines
}

func TestAStepThatFailsOnOneOfThreeTasksIsLoggedOnce(t *testing.T) {
	for seed := range uint64(10) {
		w := newLoggedWorld(t, seed, failing, increment)
		b := w.chain("Increment", 0)
		_, err := runStep(t.Context(), w.program(b), 0)
		expect.OK(t, err)
		expect.Equal(t, "the log of a step that succeeds", w.lines(), nil)

		_, err = runStep(t.Context(), w.program(w.chain("Fail", 1, 0, 2)), 0)
		expect.Error(t, err, codes.DataLoss)
		lines, known := w.lines(), statusOf(t, w.client).Failures
		expect.Equal(t, "the log", lines, []logLine{{
			Level: "warn", Task: worker(1), Step: known[0].Step, Device: worker(1) + "/device:CPU:0", Node: "Fail_1", Code: "DATA_LOSS", Error: "the first cause",
		}})
		expect.Equal(t, "the cause where it began", statusOf(t, w.workers[1]).Failures[0].Cause, known[0].Cause)
		expect.Equal(t, "failures on a task that only stopped", len(statusOf(t, w.workers[2]).Failures), 0)
	}
}

func TestEachLossOfATaskIsLoggedOnceByEachThatMissesIt(t *testing.T) {
	for seed := range uint64(10) {
		w := newLoggedWorld(t, seed)
		for range 2 {
			p := w.program(w.countDown())
			_, _ = runStep(t.Context(), p, 1) // After a restart, this one says so.
			w.lines()
			var steps []<-chan struct{}
			for range 5 {
				steps = append(steps, w.Spawn(func() { _, _ = runStep(t.Context(), p, -1) }))
			}
			w.Sleep(50 * latency)
			w.stopSecondWorker()
			w.join(steps...)
			byTask := map[string]int{}
			for _, line := range w.lines() {
				byTask[line.Task]++
				expect.Equal(t, "what is blamed", []string{line.Peer, line.Code}, []string{worker(1), "UNAVAILABLE"})
			}
			expect.Equal(t, "lines from each task", byTask, map[string]int{"/job:chief/replica:0/task:0": 1, worker(0): 1})
			w.startLoggedWorker(1)
		}
	}
}

func TestATaskThatOnlyReceivesFromALostOneLogsItsLoss(t *testing.T) {
	w := newLoggedWorld(t, 1, increment)
	w.expectStep(w.program(w.chain("Increment", 1, 2)), 0, 2)
	w.client.Close()
	expect.Equal(t, "the log of a client that leaves", w.lines(), nil)
	w.stopSecondWorker()
	lines := w.lines()
	expect.Equal(t, "the log", lines, []logLine{{Level: "warn", Task: worker(2), Peer: worker(1), Code: "UNAVAILABLE", Error: lines[0].Error}})
	expect.Equal(t, "what failed", statusOf(t, w.workers[2]).Failures[0].What, "link")
}
