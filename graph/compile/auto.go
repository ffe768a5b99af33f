package compile

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/tensortroupe/troupe/graph/device"
)

// Automatic placement orders a whole graph as a sequence of layers, and cuts that into a
// segment for each device. It looks at no request, so they all find a variable in one place.
const (
	// weightSlack is how far over an even share of the weights a device may go, to even out work or to cut fewer bytes.
	weightSlack = 1.25
	// byteCost is about the nanoseconds that a byte takes to cross.
	byteCost = 1
	// resolution is how many places to cut are weighed, for each of weights and work.
	resolution = 128
)

// assignment is the device of each node of a whole graph, by name. It is chosen once, and
// stays if the cluster grows, since variables don't move.
type assignment struct {
	mu     sync.Mutex
	byName map[string]device.Name
}

// autoDevices returns the device that automatic placement gives each group that it knows of.
func (u *unit) autoDevices(groups []*group) (map[*group]device.Name, error) {
	if !u.options.Placement.auto || u.source == nil || u.hasOneDevice() {
		return nil, nil
	}
	byName, err := u.autoDevicesByName()
	if err != nil {
		return nil, err
	}
	byGroup := map[*group]device.Name{}
	for _, n := range u.graph.Nodes() {
		g := groups[n.ID()]
		_, settled := byGroup[g]
		if home, ok := byName[n.Name]; ok && (!settled || holdsState(n)) {
			byGroup[g] = home
		}
	}
	return byGroup, nil
}

func (u *unit) autoDevicesByName() (map[string]device.Name, error) {
	devices, err := u.deviceNames()
	if err != nil {
		return nil, err
	}
	devices = slices.DeleteFunc(devices, func(d device.Name) bool { return d.Type() != device.CPU })
	u.assignment.mu.Lock()
	defer u.assignment.mu.Unlock()
	if u.assignment.byName == nil && len(devices) > 0 {
		layers, err := layersOf(u.source, len(devices))
		if err != nil {
			return nil, err
		}
		u.assignment.byName = map[string]device.Name{}
		for i, share := range spread(layers, len(devices)) {
			for _, l := range share {
				for _, name := range l.nodes {
					u.assignment.byName[name] = devices[i]
				}
			}
		}
	}
	return u.assignment.byName, nil
}

// spread returns each device's layers. Those that trade with no other, such as variables
// that are only saved and restored, can go anywhere: they fill in, heaviest first.
func spread(layers []*layer, devices int) [][]*layer {
	var line, loose []*layer
	for _, l := range layers {
		if l.linked {
			line = append(line, l)
		} else {
			loose = append(loose, l)
		}
	}
	shares, weights, work := make([][]*layer, devices), make([]float64, devices), make([]float64, devices)
	give := func(d int, l *layer) {
		shares[d], weights[d], work[d] = append(shares[d], l), weights[d]+l.weights, work[d]+l.work
	}
	for d, segment := range cutLine(line, devices) {
		for _, l := range segment {
			give(d, l)
		}
	}
	slices.SortStableFunc(loose, func(a, b *layer) int { return cmp.Or(cmp.Compare(b.weights, a.weights), cmp.Compare(b.work, a.work)) })
	for _, l := range loose {
		load := weights
		if l.weights == 0 {
			load = work
		}
		give(slices.Index(load, slices.Min(load)), l)
	}
	return shares
}

// gap is a place between two layers, or at an end of the line.
type gap struct {
	layers        int     // how many come before it
	weights, work float64 // of those
	crossing      float64 // the bytes that a cut here would send
}

// gapsOf returns both ends, and the narrowest gap in each of some even segments between them.
func gapsOf(layers []*layer) []gap {
	all := make([]gap, len(layers)+1)
	for i, l := range layers {
		all[i+1] = gap{i + 1, all[i].weights + l.weights, all[i].work + l.work, all[i].crossing + l.widening}
	}
	end := all[len(layers)]
	segment := func(g gap) int { return int(resolution * (g.weights/max(end.weights, 1) + g.work/max(end.work, 1))) }
	gaps := []gap{all[0]}
	for _, g := range all[1:max(len(layers), 1)] {
		switch last := &gaps[len(gaps)-1]; {
		case len(gaps) == 1 || segment(g) != segment(*last):
			gaps = append(gaps, g)
		case g.crossing < last.crossing:
			*last = g
		}
	}
	return append(gaps, end)
}

// cutCost is the cost of some cuts. Excess weights on a device count before any time.
type cutCost struct{ overweight, time float64 }

func (p cutCost) isBelow(q cutCost) bool {
	return p.overweight < q.overweight || p.overweight == q.overweight && p.time < q.time
}

// cutLine returns the layers of each device, some of which may get none. Time is
// that of the crossing bytes, plus a sum of squares that is least when work is even.
func cutLine(layers []*layer, devices int) [][]*layer {
	gaps := gapsOf(layers)
	end := gaps[len(gaps)-1]
	best := slices.Repeat([]cutCost{{math.Inf(1), 0}}, len(gaps)) // for the devices so far to take all before each gap
	best[0] = cutCost{}
	starts := make([][]int, devices) // the gap where that device's segment then starts
	for d := range starts {
		starts[d] = make([]int, len(gaps))
		for to := len(gaps) - 1; to > 0; to-- {
			starts[d][to] = to
			for from := range to {
				over := max(gaps[to].weights-gaps[from].weights-end.weights*weightSlack/float64(devices), 0)
				work := gaps[to].work - gaps[from].work
				p := cutCost{best[from].overweight + over*over, best[from].time + work*work/max(end.work, 1) + gaps[from].crossing*byteCost}
				if p.isBelow(best[to]) {
					best[to], starts[d][to] = p, from
				}
			}
		}
	}
	segments := make([][]*layer, devices)
	for d, to := devices-1, len(gaps)-1; d >= 0; d-- {
		from := starts[d][to]
		segments[d], to = layers[gaps[from].layers:gaps[to].layers], from
	}
	return segments
}
