package chaos

import (
	"math"
	"slices"
	"time"
)

// The chart's limits, and its measures in pixels.
const (
	maxLanes   = 16
	maxMarks   = 4000 // of messages and kernels
	laneHeight = 64
	chartTop   = 56
	margin     = 24
	longPause  = 20 * time.Millisecond
)

// chart is a trace laid out in a lane for each task. Hops take microseconds and time-outs
// seconds, so the distance between two events goes with the logarithm of their gap.
type chart struct {
	Width, Height int
	Lanes         []chartLane
	Marks         []mark
	Pauses        []mark
	Faults        []mark // those that last
	LanesLeftOut  int
	MarksLeftOut  int

	times []time.Duration
	xs    []int
}

type chartLane struct {
	Task string
	Y    int
}

// mark is an event's place. A message comes from X0 and Y0, and a pause or a lasting fault starts at X0.
type mark struct {
	Event
	X, Y, X0, Y0 int
}

func (m mark) Width() int { return m.X - m.X0 }

func (m mark) What() string { return m.what() }

func newChart(r *Result) *chart {
	c := new(chart)
	ys := c.layOutLanes(r)
	var shown []Event
	for _, e := range r.Trace {
		isMinor := e.Kind == MessageEvent || e.Kind == KernelEvent
		if ys[e.Task] == 0 || e.From != "" && ys[e.From] == 0 || isMinor && len(shown) >= maxMarks || len(shown) >= 2*maxMarks {
			c.MarksLeftOut++
		} else {
			shown, c.times = append(shown, e), append(c.times, e.At, e.At-e.Transit)
		}
	}
	c.layOutTimes()
	for _, e := range shown {
		m := mark{e, c.x(e.At), ys[e.Task], c.x(e.At - e.Transit), ys[e.From]}
		c.Marks = append(c.Marks, m)
		if e.Kind == HealEvent {
			if i := slices.IndexFunc(shown, func(f Event) bool { return f.Kind == FaultEvent && f.Text == e.Text }); i >= 0 {
				m.X0 = c.x(shown[i].At)
				c.Faults = append(c.Faults, m)
			}
		}
	}
	return c
}

// layOutLanes prefers the tasks that faults fired on, if there are too many.
func (c *chart) layOutLanes(r *Result) map[string]int {
	chosen := map[string]bool{client: true}
	for _, e := range r.Trace {
		if e.Kind == FaultEvent && len(chosen) < maxLanes {
			chosen[e.Task] = true
		}
	}
	ys := map[string]int{}
	for _, task := range r.Tasks {
		if chosen[task] || len(chosen) < maxLanes {
			chosen[task], ys[task] = true, chartTop+laneHeight*len(c.Lanes)
			c.Lanes = append(c.Lanes, chartLane{task, ys[task]})
		}
	}
	c.Height, c.LanesLeftOut = chartTop+laneHeight*len(c.Lanes)-margin, len(r.Tasks)-len(c.Lanes)
	return ys
}

func (c *chart) layOutTimes() {
	const grain, stretch = 30 * time.Microsecond, 5
	slices.Sort(c.times)
	c.times = slices.Compact(c.times)
	x := float64(margin)
	for i, at := range c.times {
		if i > 0 {
			gap, from := at-c.times[i-1], int(x)
			if x += 1 + stretch*math.Log1p(float64(gap)/float64(grain)); gap >= longPause {
				c.Pauses = append(c.Pauses, mark{Event: Event{Transit: gap}, X0: from, X: int(x)})
			}
		}
		c.xs = append(c.xs, int(x))
	}
	c.Width = int(x) + 3*margin
}

func (c *chart) x(at time.Duration) int {
	i, _ := slices.BinarySearch(c.times, at)
	return c.xs[i]
}
