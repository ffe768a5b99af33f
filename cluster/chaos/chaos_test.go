package chaos_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/workloads"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func labOf(tb testing.TB, name string, tasks int) *chaos.Lab {
	tb.Helper()
	workload, err := workloads.New(name, tasks)
	expect.OK(tb, err)
	lab, err := chaos.New(tb.Context(), workload)
	expect.OK(tb, err)
	return lab
}

// expectClean runs faults that must all fire, and break nothing.
func expectClean(t *testing.T, lab *chaos.Lab, scenario chaos.Scenario) *chaos.Result {
	t.Helper()
	result, err := lab.Run(t.Context(), scenario)
	expect.OK(t, err)
	if result.Violation != nil || len(result.Unfired()) > 0 {
		t.Fatalf("violation: %v; never fired: %v", result.Violation, result.Unfired())
	}
	return result
}

func faults(list ...chaos.Fault) chaos.Scenario { return chaos.Scenario{Faults: list} }

func traceOf(t *testing.T, r *chaos.Result) string {
	t.Helper()
	var trace bytes.Buffer
	expect.OK(t, r.WriteTrace(&trace))
	return trace.String()
}

func TestRandomFaultsBreakNoInvariant(t *testing.T) {
	seeds := chaos.Seeds{First: 1, Last: 40}
	if race.Enabled {
		seeds.Last = 8
	}
	for _, name := range workloads.Names() {
		t.Run(name, func(t *testing.T) {
			summary, err := labOf(t, name, 3).Explore(t.Context(), seeds, func(r *chaos.Result) {
				if r.Violation != nil {
					t.Errorf("%v\n%v", r.Violation, r.Scenario)
				}
			})
			expect.OK(t, err)
			expect.Equal(t, "the runs", summary.Succeeded+summary.FailedCleanly, int(seeds.Last))
			if summary.Faults < summary.Runs || summary.FailedCleanly == 0 {
				t.Errorf("the faults did little: %+v", summary)
			}
		})
	}
}

func TestASeedGivesTheSameTraceOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, name := range workloads.Names() {
		var first []string
		for _, cores := range []int{1, 8} {
			runtime.GOMAXPROCS(cores)
			lab := labOf(t, name, 3)
			for seed := range 4 {
				result, err := lab.Run(t.Context(), lab.Random(uint64(seed)))
				expect.OK(t, err)
				if trace := traceOf(t, result); cores == 1 {
					first = append(first, trace)
				} else if trace != first[seed] {
					t.Errorf("seed %d of %s has two traces", seed, name)
				}
			}
		}
		expect.Equal(t, "how many traces differ", len(slices.Compact(first)), 4)
	}
}

// Each file of testdata is a bug that the lab found.
func TestTheExamplesAndTheScenariosOfOldBugsBreakNothing(t *testing.T) {
	for _, pattern := range []string{"testdata/*.yaml", "../../examples/scenarios/*.yaml"} {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s: %v", pattern, err)
		}
		for _, path := range paths {
			t.Run(filepath.Base(path), func(t *testing.T) {
				scenario, err := chaos.ReadScenario(path)
				expect.OK(t, err)
				expectClean(t, labOf(t, scenario.Workload, 3), scenario)
			})
		}
	}
}

func TestEachFaultHasItsEffect(t *testing.T) {
	const one, two = "worker:1", "worker:2"
	for _, c := range []struct {
		workload string
		fault    chaos.Fault
		code     codes.Code // of the first error, if any
		phrase   string
		takes    time.Duration // at least, for the step that is fired
	}{
		{"chain", chaos.Fault{Do: chaos.Drop, To: one, Message: "value"}, codes.Unavailable, "came after", 0},
		{"chain", chaos.Fault{Do: chaos.Delay, Key: "edge_*", By: time.Second}, codes.OK, "", time.Second},
		{"chain", chaos.Fault{Do: chaos.Duplicate, Probability: 1}, codes.OK, "", 0},
		{"chain", chaos.Fault{Do: chaos.Reorder, Message: "run", By: time.Second}, codes.Unavailable, "came after", 0},
		{"large-tensors", chaos.Fault{Do: chaos.Corrupt, To: client, Message: "done", From: two}, codes.Unavailable, "checksum", 0},
		{"chain", chaos.Fault{Do: chaos.Cut, Task: one, Peer: client, Step: new(1)}, codes.Unavailable, "silent for 2s", 2 * time.Second},
		{"chain", chaos.Fault{Do: chaos.Cut, From: one, Step: new(1), For: time.Second}, codes.OK, "", time.Second},
		{"chain", chaos.Fault{Do: chaos.Crash, Task: two}, codes.Unavailable, "did not answer in 10s", 10 * time.Second},
		{"counters", chaos.Fault{Do: chaos.Restart, Task: two, Op: "AssignAddVariableOp"}, codes.Unavailable, "task:2", 0},
		{"chain", chaos.Fault{Do: chaos.Freeze, Task: one, Step: new(1)}, codes.Unavailable, "silent for 2s", 2 * time.Second},
		{"chain", chaos.Fault{Do: chaos.Slow, Task: one, By: 100 * time.Millisecond}, codes.OK, "", 500 * time.Millisecond},
		{"chain", chaos.Fault{Do: chaos.ExhaustMemory, Task: one, Step: new(1)}, codes.ResourceExhausted, "out of memory", 0},
		{"nested-loops", chaos.Fault{Do: chaos.Cancel, At: 3 * time.Millisecond}, codes.Canceled, "", 3 * time.Millisecond},
		{"branches", chaos.Fault{Do: chaos.FailKernel, Device: "CPU:1"}, codes.Internal, "(Neg) on /job:worker/replica:0/task:1/device:CPU:1", 0},
		{"eager", chaos.Fault{Do: chaos.PanicKernel, Node: "Square"}, codes.Internal, "panicked", 0},
		{"chain", chaos.Fault{Do: chaos.StallKernel, Task: two, For: time.Minute}, codes.OK, "", time.Minute},
		{"counters", chaos.Fault{Do: chaos.CrashDevice, Task: one, Step: new(2)}, codes.Aborted, "lost its variables", 0},
		{"chain", chaos.Fault{Do: chaos.CrashKey, To: one, Key: "*", Message: "value"}, codes.Internal, "key's actor crashed", 0},
		{"all-reduce", chaos.Fault{Do: chaos.CrashKey, Task: two, Step: new(1)}, codes.Internal, "key's actor crashed", 0}, // and ends no link
		{"eager", chaos.Fault{Do: chaos.CrashHandle, Task: "worker:0", Step: new(0)}, codes.Internal, "handle's actor crashed", 0},
		{"packed-function", chaos.Fault{Do: chaos.FailPass, Task: two}, codes.Internal, `pass "chaos"`, 0},
		{"training", chaos.Fault{Do: chaos.FailCheckpoint, Skip: 1}, codes.ResourceExhausted, "can't write the checkpoint", 0},
	} {
		t.Run(string(c.fault.Do), func(t *testing.T) {
			result := expectClean(t, labOf(t, c.workload, 3), faults(c.fault))
			if c.code == codes.OK {
				expect.OK(t, errors.Join(result.Errors...))
			} else {
				expect.Error(t, append(result.Errors, nil)[0], c.code, c.phrase)
			}
			if !slices.ContainsFunc(result.Attempts(), func(a chaos.Attempt) bool { return a.Took >= c.takes }) {
				t.Errorf("no step took %v", c.takes)
			}
		})
	}
}

const client = "client"

func TestWorkThatFaultsKeepHoldingUpIsNoHang(t *testing.T) {
	result := expectClean(t, labOf(t, "chain", 3), faults(chaos.Fault{Do: chaos.StallKernel, Op: "AddV2", For: 5 * time.Minute, Count: 3}))
	expect.Equal(t, "the step's time", result.Attempts()[0].Took.Truncate(time.Minute), 15*time.Minute)
}

func TestARunMayTakeHours(t *testing.T) {
	result := expectClean(t, labOf(t, "counters", 3), faults(
		chaos.Fault{Do: chaos.FailKernel, Step: new(3), Op: "Pack"},
		chaos.Fault{Do: chaos.StallKernel, Task: "worker:0", For: 5 * time.Minute, Probability: 1},
		chaos.Fault{Do: chaos.StallKernel, Task: "worker:1", For: 5 * time.Minute, Probability: 1},
	))
	expect.Error(t, errors.Join(result.Errors...), codes.Internal, "the kernel failed")
	attempts := result.Attempts()
	if last := attempts[len(attempts)-1]; last.At < time.Hour || last.Text != "3" || last.Error != "" {
		t.Errorf("the last attempt was %+v", last)
	}
}

// labCalling returns a lab with one worker, whose one step is a call on a graph.
func labCalling(t *testing.T, b *graph.Builder, call func(context.Context, *troupe.Model) (troupe.Tensors, error)) *chaos.Lab {
	t.Helper()
	def, err := b.Graph()
	expect.OK(t, err)
	lab, err := chaos.New(t.Context(), chaos.Workload{Cluster: map[string]int{"worker": 1}, Run: func(t *chaos.Trial) error {
		model, err := t.Runtime().LoadGraph(t.Context(), def)
		if err != nil {
			return err
		}
		defer model.Close()
		return t.Step(func(ctx context.Context) (troupe.Tensors, error) { return call(ctx, model) })
	}})
	expect.OK(t, err)
	return lab
}

// supervising returns a lab whose one call is a supervised run of so many steps.
func supervising(t *testing.T, steps int) *chaos.Lab {
	t.Helper()
	b := graph.NewBuilder(graph.NewRegistry())
	b.Op("Neg", b.Placeholder("x", tensor.Float32)).Named("y").On("/job:worker/task:0")
	step := troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar[float32](1)}, Fetches: []string{"y"}}
	return labCalling(t, b, func(ctx context.Context, model *troupe.Model) (troupe.Tensors, error) {
		return nil, model.Supervise(ctx, troupe.Sequence{Steps: steps, Step: func(int) (troupe.Step, error) { return step, nil }}, troupe.Recovery{})
	})
}

func TestASupervisedRunHasRecoveredAtItsNextStep(t *testing.T) {
	scenario := faults(chaos.Fault{Do: chaos.Drop, To: "worker:0", Message: "run", Skip: 10})
	scenario.Latency = 10 * time.Millisecond
	short := expectClean(t, supervising(t, 20), scenario).Incidents()[0]
	long := expectClean(t, supervising(t, 200), scenario).Incidents()[0]
	expect.Equal(t, "whether recovery follows detection", short.Recovered > short.Detected && short.Detected > 0, true)
	expect.Equal(t, "the time to recover in a longer run", long.Recovered, short.Recovered)
}

func TestALongCallWhoseStepsSucceedIsNoHang(t *testing.T) {
	result := expectClean(t, supervising(t, 500), chaos.Scenario{Latency: 400 * time.Millisecond})
	expect.Equal(t, "whether the call took longer than a hang may", result.Attempts()[0].Took > 5*time.Minute, true)
}

func TestAHealedLinkDeliversWhatItHeld(t *testing.T) {
	result := expectClean(t, labOf(t, "chain", 3), faults(
		chaos.Fault{Do: chaos.Cut, Task: "/job:worker/task:1", Step: new(1)},
		chaos.Fault{Do: chaos.Heal, Task: "worker:1", Step: new(1), At: time.Second},
	))
	expect.OK(t, errors.Join(result.Errors...))
	expect.Equal(t, "the step's time", result.Attempts()[1].Took.Truncate(time.Second/10), time.Second)
}

func TestAFaultFiresWhereItIsAimedAndAsOftenAsItSays(t *testing.T) {
	lab := labOf(t, "nested-loops", 3)
	fired := func(f chaos.Fault) (next []string) { // what follows each firing on its task
		f.Do = chaos.Duplicate
		result, err := lab.Run(t.Context(), faults(f))
		expect.OK(t, err)
		for i, e := range result.Trace {
			if e.Kind == chaos.FaultEvent {
				next = append(next, result.Trace[i+1].Task+" "+result.Trace[i+1].Text)
			}
		}
		expect.Equal(t, "whether it is reported as never fired", len(result.Unfired()) == 1, len(next) == 0)
		return next
	}
	all := fired(chaos.Fault{From: "worker:2", Message: "value", Step: new(0), Count: 100})
	expect.Equal(t, "the values from the inner loop's body", len(all) > 4, true)
	expect.Equal(t, "the third and the fourth", fired(chaos.Fault{From: "worker:2", Message: "value", Skip: 2, Count: 2}), all[2:4])
	second := fired(chaos.Fault{From: "worker:2", Key: "edge_*_AddV2*", Step: new(0), Iteration: new(1), Count: 100})
	expect.Equal(t, "those of one iteration", second, slices.DeleteFunc(slices.Clone(all), func(s string) bool { return !strings.Contains(s, "iteration 1") }))
	if some := fired(chaos.Fault{Probability: 0.5}); len(some) < 20 || len(some) >= len(fired(chaos.Fault{Probability: 1}))*3/4 {
		t.Errorf("the fault fired on %d messages", len(some))
	}
	expect.Equal(t, "those of a step that never comes", len(fired(chaos.Fault{Step: new(9)})), 0)
	expect.Equal(t, "those after the end", len(fired(chaos.Fault{At: time.Second})), 0)
}

func TestTheNetworkHasTheLatencyAndBandwidthOfTheScenario(t *testing.T) {
	lab := labOf(t, "large-tensors", 3)
	took := func(s chaos.Scenario, step int) time.Duration { return expectClean(t, lab, s).Attempts()[step].Took }
	const hops, bits = 4, 20_000 * 32
	if got := took(chaos.Scenario{Latency: 10 * time.Millisecond}, 1); got < hops*10*time.Millisecond || got > (hops+1)*20*time.Millisecond {
		t.Errorf("a small step took %v", got)
	}
	if got := took(chaos.Scenario{Gbps: 0.001}, 2); got < hops*bits*time.Microsecond {
		t.Errorf("a large step took %v", got)
	}
}

func TestADeadlineIsOnTheSimulatedClock(t *testing.T) {
	scenario := faults(chaos.Fault{Do: chaos.Delay, To: "worker:2", Message: "value", By: time.Second})
	scenario.Timeout = 100 * time.Millisecond
	result := expectClean(t, labOf(t, "chain", 3), scenario)
	expect.Error(t, result.Errors[0], codes.DeadlineExceeded, "waiting for")
}

func TestALargeClusterReducesAndSurvivesACrash(t *testing.T) {
	tasks := 100
	if os.Getenv("TROUPE_TEST_HUGE") != "" {
		tasks = 1000
	}
	scenario, err := chaos.ReadScenario("../../examples/scenarios/all-reduce.yaml")
	expect.OK(t, err)
	result := expectClean(t, labOf(t, scenario.Workload, tasks), scenario)
	expect.Error(t, errors.Join(result.Errors...), codes.Unavailable, "task:1 ")
}

func TestExploringStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	summary, err := labOf(t, "chain", 3).Explore(ctx, chaos.Seeds{Last: 1 << 40}, func(*chaos.Result) { cancel() })
	expect.Error(t, err, codes.Canceled)
	expect.Equal(t, fmt.Sprint("whether it soon stopped, at ", summary.Runs), summary.Runs < 100, true)
}

func BenchmarkSchedules(b *testing.B) {
	for _, name := range workloads.Names() {
		b.Run(name, func(b *testing.B) {
			lab := labOf(b, name, 3)
			b.ResetTimer()
			_, err := lab.Explore(b.Context(), chaos.Seeds{First: 1, Last: uint64(b.N)}, nil)
			expect.OK(b, err)
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "schedules/s")
		})
	}
}
