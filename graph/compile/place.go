package compile

import (
	"context"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Cluster is the devices that a graph may be placed on.
type Cluster interface {
	// Tasks returns the tasks. A node that asks for none goes on the first.
	Tasks() []device.Name
	// Devices returns a task's devices. It may have to ask the task, so it is
	// called only for tasks that a program would use.
	Devices(ctx context.Context, task device.Name) ([]Device, error)
	// Client returns the caller's own device, which need not be on one of the
	// tasks. Checkpoints are read and written there, so that tasks need no shared disk.
	Client() Device
}

// Device is a device of a running task.
type Device struct {
	Name        device.Name
	Incarnation uint64 // changes when the task restarts
}

// Placement is a way to place the nodes that request no device. The zero value
// puts them on the first device, as TensorFlow does.
type Placement struct {
	auto, scatter bool
	seed          uint64
}

// Auto spreads such nodes over all the devices. It evens out the weights first,
// and then the work, and cuts the graph where few bytes cross.
func Auto() Placement { return Placement{auto: true} }

// Scatter puts each such node, with what must stay beside it, on a random device.
// That makes a test of everything distributed, not a fast program.
func Scatter(seed uint64) Placement { return Placement{scatter: true, seed: seed} }

// ParsePlacement reads what [Placement.String] writes.
func ParsePlacement(text string) (Placement, error) {
	for _, p := range []Placement{{}, Auto()} {
		if text == p.String() {
			return p, nil
		}
	}
	digits, isScatter := strings.CutPrefix(text, "scatter:")
	seed, err := strconv.ParseUint(digits, 10, 64)
	if !isScatter || err != nil {
		return Placement{}, errs.Invalid(`there is no placement %q; the choices are "requested", "auto" and "scatter:SEED"`, text)
	}
	return Scatter(seed), nil
}

// String returns "requested", "auto" or "scatter:SEED".
func (p Placement) String() string {
	switch {
	case p.auto:
		return "auto"
	case p.scatter:
		return "scatter:" + strconv.FormatUint(p.seed, 10)
	}
	return "requested"
}

// place gives each node the full name of a device.
func (u *unit) place() error {
	var ties map[string]tie
	if !u.hasOneDevice() {
		ties = u.ties()
	}
	groups, err := colocate(u.graph, ties, false)
	if err != nil {
		return err
	}
	order, err := u.graph.Sorted()
	if err != nil {
		return err
	}
	u.devices = map[string]Device{}
	p := &placer{unit: u, groups: groups, firstMatch: map[device.Name]string{}}
	if p.assignment, err = u.autoDevices(groups); err != nil {
		return err
	}
	var generators []*graph.Node
	for _, n := range order {
		if p.isFree(n) && len(n.Inputs) == 0 && len(n.OutputTypes) == 1 && !holdsState(n) {
			generators = append(generators, n)
		} else if err := p.place(n); err != nil {
			return err
		}
	}
	return p.placeGenerators(generators)
}

func (u *unit) hasOneDevice() bool {
	cluster := u.options.Cluster
	if tasks := cluster.Tasks(); len(tasks) == 1 && tasks[0] == cluster.Client().Name.Task() {
		devices, err := cluster.Devices(u.ctx, tasks[0])
		return err == nil && len(devices) == 1
	}
	return false
}

// deviceNames asks every task for its devices.
func (u *unit) deviceNames() (names []device.Name, _ error) {
	for _, task := range u.options.Cluster.Tasks() {
		devices, err := u.options.Cluster.Devices(u.ctx, task)
		if err != nil {
			return nil, err
		}
		for _, d := range devices {
			names = append(names, d.Name)
		}
	}
	return names, nil
}

type placer struct {
	*unit
	groups     []*group
	assignment map[*group]device.Name // for automatic placement
	firstMatch map[device.Name]string
}

// isFree reports whether nothing ties a node to a device or to other nodes.
func (p *placer) isFree(n *graph.Node) bool {
	g := p.groups[n.ID()]
	return g.size == 1 && g.want == device.Name{}
}

// followsInput reports whether a node does so little that it should be where its input is.
func followsInput(n *graph.Node) bool {
	return slices.Contains([]string{"Identity", "_Retval", "Shape", "Size", "Rank"}, n.Op)
}

func (p *placer) place(n *graph.Node) (err error) {
	g := p.groups[n.ID()]
	switch {
	case !p.options.FilesInPlace && (n.Op == "RestoreV2" || n.Op == "SaveV2" || n.Op == "MergeV2Checkpoints"):
		n.Device = p.use(p.options.Cluster.Client())
		return nil
	case p.isFree(n) && followsInput(n) && p.isOnATask(n.Inputs[0].Node):
		g.chosen = n.Inputs[0].Node.Device
	case g.chosen == "":
		g.chosen, err = p.choose(g)
	}
	if n.Device = g.chosen; err != nil {
		return errs.AtNode(err, n.Name, n.Op)
	}
	return nil
}

func (p *placer) isOnATask(n *graph.Node) bool { return p.groups[n.ID()].chosen != "" }

// placeGenerators puts constants and feeds beside their first consumers, so that they need not cross.
func (p *placer) placeGenerators(generators []*graph.Node) error {
	consumer := make([]*graph.Node, len(p.graph.Nodes())) // by ID
	for _, n := range slices.Backward(p.graph.Nodes()) {
		for _, input := range n.Inputs {
			consumer[input.Node.ID()] = n
		}
	}
	for _, n := range generators {
		if user := consumer[n.ID()]; user != nil && (!n.IsStateful() || n.Op == "_Arg") {
			n.Device = user.Device
		} else if err := p.place(n); err != nil {
			return err
		}
	}
	return nil
}

func (p *placer) use(d Device) string {
	name := d.Name.String()
	p.devices[name] = d
	return name
}

func (p *placer) choose(g *group) (string, error) {
	if p.options.Placement.scatter && g.want == (device.Name{}) {
		return p.scatter(g)
	}
	candidates := []device.Name{g.want}
	if p.options.Soft {
		candidates = append(candidates, g.want.Task(), device.Name{})
	}
	for _, candidate := range candidates {
		if home, ok := p.assignment[g]; ok && home.Matches(candidate) {
			candidate = home
		}
		if name, err := p.first(candidate); name != "" || err != nil {
			return name, err
		}
	}
	return "", p.noSuchDevice(g.want)
}

// first returns the first device that matches, or "".
func (p *placer) first(want device.Name) (string, error) {
	if name, ok := p.firstMatch[want]; ok {
		return name, nil
	}
	for _, task := range p.options.Cluster.Tasks() {
		if !task.Matches(want) {
			continue
		}
		devices, err := p.options.Cluster.Devices(p.ctx, task)
		if err != nil {
			return "", err
		}
		if i := slices.IndexFunc(devices, func(d Device) bool { return d.Name.Matches(want) }); i >= 0 {
			p.firstMatch[want] = p.use(devices[i])
			return p.firstMatch[want], nil
		}
	}
	p.firstMatch[want] = ""
	return "", nil
}

// scatter draws from the group's name, so that every request gets the same device for it.
func (p *placer) scatter(g *group) (string, error) {
	hash := fnv.New64a()
	hash.Write([]byte(g.name))
	random := rand.New(rand.NewPCG(p.options.Placement.seed, hash.Sum64()))
	tasks := p.options.Cluster.Tasks()
	devices, err := p.options.Cluster.Devices(p.ctx, tasks[random.IntN(len(tasks))])
	if err != nil {
		return "", err
	}
	// Only a CPU can run any op.
	devices = slices.DeleteFunc(slices.Clone(devices), func(d Device) bool { return d.Name.Type() != device.CPU })
	return p.use(devices[random.IntN(len(devices))]), nil
}

func (p *placer) noSuchDevice(want device.Name) error {
	var tasks, devices []string
	for _, task := range p.options.Cluster.Tasks() {
		tasks = append(tasks, task.String())
		if task.Matches(want) {
			found, _ := p.options.Cluster.Devices(p.ctx, task) // It has just answered.
			for _, d := range found {
				devices = append(devices, d.Name.String())
			}
		}
	}
	choices := "the tasks are " + wording.Choices(tasks)
	if len(devices) > 0 {
		choices = "the devices there are " + wording.Choices(devices)
	}
	return errs.Invalid("there is no device %v; %s; soft placement would choose another", want, choices)
}
