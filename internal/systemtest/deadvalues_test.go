package systemtest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

// rawLoop is a loop that is being built from Enter, Merge, Switch, NextIteration and Exit nodes.
type rawLoop struct {
	*graph.Builder
	name     string
	parallel int
}

func (l rawLoop) enter(x graph.Value, invariant bool) graph.Value {
	return l.Op("Enter", x).With("frame_name", l.name).With("is_constant", invariant).With("parallel_iterations", l.parallel)
}

// apply is an op of x and a constant, which is live when x is.
func apply(b *graph.Builder, opName string, x graph.Value, y int32) graph.Value {
	return b.Op(opName, x, constant(b, y).After(b.Op("Identity", x)))
}

// gatedLoop counts to 5 and doubles a total, which goes dead once the count reaches the feed.
func gatedLoop(b *graph.Builder) (count, total graph.Value) {
	l := rawLoop{b, "loop", 2}
	count, total = b.Op("Merge", l.enter(constant(b, 0), false)), b.Op("Merge", l.enter(constant(b, 1), false))
	goOn := b.Op("LoopCond", apply(b, "Less", count, 5))
	counts, totals := b.Op("Switch", count, goOn), b.Op("Switch", total, goOn)
	open := b.Op("Less", counts.Out(1), l.enter(b.Placeholder("limit", tensor.Int32), true))
	count.AddInput(b.Op("NextIteration", apply(b, "AddV2", counts.Out(1), 1)))
	total.AddInput(b.Op("NextIteration", apply(b, "Mul", b.Op("Switch", totals.Out(1), open).Named("gate").Out(1), 2)))
	return b.Op("Exit", counts), b.Op("Exit", totals)
}

func TestADeadValueInALoopNamesItsSwitch(t *testing.T) {
	b := newBuilder(t)
	count, total := gatedLoop(b)
	halves := b.Op("Switch", total, apply(b, "Less", count, 9))
	merged := b.Op("Merge", b.Op("Neg", halves), halves.Out(1))
	everywhere(t, b, 8, func(t *testing.T, model *troupe.Model) {
		early, late := troupe.Tensors{"limit": tensor.Scalar[int32](2)}, troupe.Tensors{"limit": tensor.Scalar[int32](5)}
		for _, value := range []graph.Value{total, merged} {
			_, err := model.Run(t.Context(), troupe.Step{Feeds: early, Fetches: []string{value.String()}})
			expect.Error(t, err, codes.InvalidArgument, value.Node())
			expect.Equal(t, "the message", errs.From(err).Message, `the fetched value is on a branch that was not taken, of Switch "gate"`)
			expectInts(t, "the total", fetch(t, model, value.String(), late), 32)
		}
		expectInts(t, "the count", fetch(t, model, count.String(), early), 5)
	})
}

func TestALoopThatNeedsItsOwnResultIsNotCut(t *testing.T) {
	b := newBuilder(t)
	_, total := gatedLoop(b)
	again := b.Op("Exit", rawLoop{b, "loop", 2}.enter(b.Op("Neg", total).On("/task:1"), false))
	_, err := load(t, newRuntime(t, threeWorkers), b).Run(t.Context(), troupe.Step{
		Feeds: troupe.Tensors{"limit": tensor.Scalar[int32](2)}, Fetches: []string{again.String()},
	})
	expect.Error(t, err, codes.InvalidArgument, "the loop's own result")
}

// loopMaker builds loops in which any value may go dead, and in which no two values race.
type loopMaker struct {
	*graph.Builder
	*rand.Rand
	loops int
}

func (m *loopMaker) oneOf(values []graph.Value) graph.Value { return values[m.IntN(len(values))] }

// sometimesDead usually returns x as it is.
func (m *loopMaker) sometimesDead(x graph.Value, values []graph.Value) graph.Value {
	if m.IntN(7) > 0 {
		return x
	}
	return m.Op("Switch", x, apply(m.Builder, "Equal", apply(m.Builder, "FloorMod", m.oneOf(values), 4), 3))
}

// value computes something from the values of a frame.
func (m *loopMaker) value(values []graph.Value, depth int) graph.Value {
	x, y := m.sometimesDead(m.oneOf(values), values), m.oneOf(values)
	switch m.IntN(6) {
	case 0:
		halves := m.Op("Switch", x, m.Op("Less", x, y))
		return m.Op("Merge", apply(m.Builder, "Mul", halves, 3), m.sometimesDead(halves.Out(1), values))
	case 1: // It is live even if x is dead.
		return m.Op("Identity", y).After(m.Op("ControlTrigger").After(m.Op("Identity", x)))
	case 2, 3:
		if depth > 0 {
			return m.oneOf(m.loop(values, depth-1))
		}
	}
	return m.Op("AddV2", x, y)
}

// loop adds a loop of at most three passes, and returns its results.
func (m *loopMaker) loop(outer []graph.Value, depth int) (results []graph.Value) {
	m.loops++
	l := rawLoop{m.Builder, fmt.Sprint("loop", m.loops), 1 + m.IntN(3)}
	enters := []graph.Value{l.enter(m.sometimesDead(apply(m.Builder, "FloorMod", m.oneOf(outer), 3), outer), false)}
	for range 1 + m.IntN(2) {
		enters = append(enters, l.enter(m.sometimesDead(m.oneOf(outer), outer), false))
	}
	var merges, body []graph.Value
	for _, enter := range enters {
		merges = append(merges, m.Op("Merge", enter))
	}
	goOn := m.Op("Less", m.sometimesDead(merges[0], merges), constant(m.Builder, 3).After(merges[0]))
	if m.IntN(8) > 0 {
		goOn = m.Op("LoopCond", goOn)
	}
	for _, merge := range merges {
		halves := m.Op("Switch", merge, goOn)
		results, body = append(results, m.Op("Exit", halves)), append(body, halves.Out(1))
	}
	count := body[0]
	body = append(body, l.enter(m.sometimesDead(m.oneOf(outer), outer), true))
	if m.IntN(8) == 0 {
		body = append(body, m.oneOf(enters)) // It has a value only in the first iteration.
	}
	merges[0].AddInput(m.Op("NextIteration", apply(m.Builder, "AddV2", m.sometimesDead(count, body), 1)))
	for _, merge := range merges[1:] {
		pivot := count
		if m.IntN(8) == 0 {
			pivot = merges[0] // It goes on for an iteration after the test has failed.
		}
		merge.AddInput(m.Op("NextIteration", m.value(body, depth)).After(m.Op("Identity", pivot)))
	}
	return results
}

func TestRandomLoopsWithDeadValuesEndTheSameWhereverTheyRun(t *testing.T) {
	alone, cluster := newRuntime(t), newRuntime(t, threeWorkers, troupe.WithDevices(2))
	counts := map[codes.Code]int{}
	for seed := range uint64(25) {
		m := &loopMaker{Builder: newBuilder(t), Rand: rand.New(rand.NewPCG(seed, 0))}
		x := m.Placeholder("x", tensor.Int32)
		results := m.loop([]graph.Value{x, apply(m.Builder, "Mul", x, 2), constant(m.Builder, 1)}, 2)
		outcomes := func(rt *troupe.Runtime, options ...troupe.ModelOption) (all []string) {
			model := load(t, rt, m.Builder, options...)
			defer model.Close()
			for _, result := range results {
				for x := range int32(4) {
					step := troupe.Step{Feeds: troupe.Tensors{"x": tensor.Scalar(x)}, Fetches: []string{result.String()}}
					got, err := model.Run(t.Context(), step)
					if counts[errs.Code(err)]++; err != nil {
						expect.Error(t, err, codes.InvalidArgument, "a branch that was not taken")
						all = append(all, errs.From(err).Message)
					} else {
						all = append(all, got[result.String()].String())
					}
				}
			}
			return all
		}
		want := outcomes(alone)
		for _, placement := range []compile.Placement{compile.Scatter(seed), compile.Scatter(seed + 1000)} {
			expect.Equal(t, fmt.Sprintf("the outcomes of graph %d with %v", seed, placement), outcomes(cluster, troupe.WithPlacement(placement)), want)
		}
	}
	if counts[codes.OK] < 100 || counts[codes.InvalidArgument] < 100 {
		t.Errorf("the graphs should often succeed and often fail, but their codes were %v", counts)
	}
}
