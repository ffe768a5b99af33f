package chaos

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Random draws a scenario of one to four faults. Each is aimed at something that the workload does with no fault.
func (l *Lab) Random(seed uint64) Scenario {
	const maxDrawn = 4
	d, s := generator{rand.New(rand.NewPCG(seed, 1)), l}, Scenario{Seed: seed}
	actions := slices.Sorted(maps.Keys(classes))
	for count := 1 + d.IntN(maxDrawn); len(s.Faults) < count; {
		if f, ok := d.fault(pick(d.Rand, actions), s.Faults); ok {
			s.Faults = append(s.Faults, f)
		}
	}
	return s
}

type generator struct {
	*rand.Rand
	lab *Lab
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (d generator) oneIn(n int) bool { return d.IntN(n) == 0 }

// fault reports whether the workload has anything for the action to act on.
func (d generator) fault(do Action, earlier []Fault) (f Fault, ok bool) {
	f.Do = do
	if do.isOneOf(Delay, Reorder, StallKernel) || do.lasts() && !d.oneIn(8) {
		f.For = d.duration()
	}
	if do.isOneOf(Delay, Reorder) {
		f.By, f.For = f.For, 0
	}
	switch class := classes[do]; {
	case do == Heal:
		return d.healing(earlier)
	case class != onCluster && class != onActor:
		return d.atPoint(f, class)
	}
	return d.atMessage(f)
}

// duration is as likely to be that of a hop as near one of the time-outs.
func (d generator) duration() time.Duration {
	scale := pick(d.Rand, []time.Duration{200 * time.Microsecond, 2 * time.Millisecond, 100 * time.Millisecond, 2 * time.Second, 5 * time.Second, 10 * time.Second})
	return scale / 100 * time.Duration(50+d.IntN(100))
}

// pickPoint returns the index of a fault point in the baseline, or -1 if there is none of the class.
func (d generator) pickPoint(class class) int {
	var places []int
	for i, o := range d.lab.baseline.points {
		if o.class == class {
			places = append(places, i)
		}
	}
	if len(places) == 0 {
		return -1
	}
	return pick(d.Rand, places)
}

// atPoint makes a fault wait for one fault point, or for any like it.
func (d generator) atPoint(f Fault, class class) (Fault, bool) {
	place := d.pickPoint(class)
	if place < 0 {
		return f, false
	}
	o := d.lab.baseline.points[place]
	if f.Task, f.Node = o.task, o.node; class == onMessage {
		f.Task, f.From, f.To, f.Message, f.Key = "", o.from, o.task, o.message, o.key
	}
	if class == onMessage && d.oneIn(5) {
		f.Message, f.Key, f.Probability, f.Count = "", "", float64(1+d.IntN(30))/100, 1+d.IntN(5)
		return f, true
	}
	if class == onMessage && d.oneIn(4) { // These come only after some other fault.
		return Fault{Do: f.Do, By: f.By, Message: pick(d.Rand, []string{"abort", "failed", "stopped", "cancel", "hello", "drop"})}, true
	}
	if o.step >= 0 {
		f.Step = &o.step
	}
	for _, before := range d.lab.baseline.points[:place] {
		if f.matches(before) {
			f.Skip++
		}
	}
	return f, true
}

// atMessage makes a fault fire at the moment of some message, on the task that gets it.
func (d generator) atMessage(f Fault) (Fault, bool) {
	place := d.pickPoint(onMessage)
	if place < 0 {
		return f, false
	}
	o := d.lab.baseline.points[place]
	if f.Task, f.At = o.task, o.since.Round(time.Microsecond); o.step >= 0 {
		f.Step = &o.step
	}
	switch {
	case f.Do == Cancel:
		f.Task = ""
	case f.Do == Slow:
		f.By = time.Duration(1+d.IntN(500)) * 100 * time.Microsecond
	case f.Do == Cut:
		if d.oneIn(2) {
			f.Task, f.From, f.To = "", o.from, o.task
		} else if d.oneIn(2) {
			f.Peer = o.from
		}
	case f.Task == client && (f.Do.isOneOf(Crash, Restart) || f.Do == Freeze && f.For == 0 || classes[f.Do] == onActor && !d.oneIn(4)):
		f.Task = o.from
	}
	return f, true
}

// healing ends an earlier fault that would have lasted.
func (d generator) healing(earlier []Fault) (Fault, bool) {
	i := slices.IndexFunc(earlier, func(f Fault) bool { return f.Do.lasts() && f.Do != Crash })
	if i < 0 {
		return Fault{}, false
	}
	f := earlier[i]
	return Fault{Do: Heal, Task: f.Task, Peer: f.Peer, From: f.From, To: f.To, Step: f.Step, At: f.At + d.duration()}, true
}
