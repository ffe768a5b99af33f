package compile

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
)

// placeByKernels places the graph, and then moves each node whose device has no
// kernel for it to one of the same task that has. If the node asked for that type
// of device, it takes soft placement.
func (u *unit) placeByKernels() error {
	if len(u.graph.Library.Ops().DeviceTypes()) == 0 {
		return u.place()
	}
	asked := make([]string, len(u.graph.Nodes()))
	for id, n := range u.graph.Nodes() {
		name, _ := device.Parse(n.Device) // Placement reports a bad name.
		asked[id] = name.Type()
	}
	if err := u.place(); err != nil {
		return err
	}
	groups, err := u.stateGroups()
	if err != nil {
		return err
	}
	for _, members := range groups {
		if err := u.findKernels(members, asked); err != nil {
			return err
		}
	}
	for _, result := range u.graph.NodesOf("_Retval") { // It follows an input that has moved.
		if from := result.Inputs[0].Node.Device; u.devices[from].Name.Task() == u.devices[result.Device].Name.Task() {
			result.Device = from
		}
	}
	return nil
}

// stateGroups returns the nodes, each with those that it shares a resource or a reference with.
func (u *unit) stateGroups() ([][]*graph.Node, error) {
	c := &colocation{graph: u.graph}
	for range u.graph.Nodes() {
		c.groups = append(c.groups, new(group))
	}
	for _, n := range u.graph.Nodes() {
		if err := c.joinStateEdges(n); err != nil {
			return nil, err
		}
	}
	var members [][]*graph.Node
	places := map[*group]int{}
	for _, n := range u.graph.Nodes() {
		place, ok := places[c.of(n)]
		if !ok {
			place, places[c.of(n)], members = len(members), len(members), append(members, nil)
		}
		members[place] = append(members[place], n)
	}
	return members, nil
}

func (u *unit) findKernels(members []*graph.Node, asked []string) error {
	// lacking returns the first member that has no kernel for a device, or -1.
	lacking := func(d Device) int {
		return slices.IndexFunc(members, func(n *graph.Node) bool { return !n.Def.RunsOn(d.Name.Type()) })
	}
	home := u.devices[members[0].Device]
	first := lacking(home)
	if first < 0 {
		return nil
	}
	noKernel, kind := members[first], home.Name.Type()
	// Another step, which lacks this node, would leave the state where it is.
	if i := slices.IndexFunc(members, holdsState); i >= 0 && members[i].Def.RunsOn(kind) {
		return noKernel.Errorf("the op has no kernel for devices of type %s, but the node must be colocated with %q on %v", kind, members[i].Name, home.Name)
	}
	if !u.options.Soft && slices.ContainsFunc(members, func(n *graph.Node) bool { return asked[n.ID()] == kind }) {
		return noKernel.Errorf("the op has no kernel for devices of type %s; soft placement would choose another", kind)
	}
	devices, err := u.options.Cluster.Devices(u.ctx, home.Name.Task())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(devices, func(d Device) bool { return lacking(d) < 0 })
	if i < 0 {
		return noKernel.Errorf("no device of %v has a kernel for the op", home.Name.Task())
	}
	name := devices[i].Name.String()
	u.devices[name] = devices[i]
	for _, n := range members {
		n.Device = name
	}
	return nil
}
