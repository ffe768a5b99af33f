package compile

import (
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/rewrite"
	"github.com/tensortroupe/troupe/graph/optimize"
)

// optimizers returns the rows for the built-in optimizers that are switched on, and then for the plug-ins.
func (u *unit) optimizers() ([]pass, error) {
	if err := u.options.Optimizers.Check(); err != nil {
		return nil, err
	}
	plugins, switches := u.options.Plugins.For(u.options.Optimizers, u.deviceTypes()...)
	// Partitioning would, and the optimizers must see which edges will cross.
	gatherLoopHeads(u.graph, func(head, merge *graph.Node) { head.Device = merge.Device })
	g := &rewrite.Graph{Graph: u.graph, Roots: u.roots, Preserved: map[*graph.Node]bool{}, Properties: u.properties}
	preserved := u.options.Keep // Someone will look for these by name after the built-in optimizers.
	if len(plugins) > 0 {
		item := u.item()
		preserved = slices.Concat(preserved, item.Fetches, item.Feeds, item.InitOps)
	}
	for _, n := range u.nodesNamed(preserved) {
		g.Preserved[n], g.Roots = true, append(g.Roots, n)
	}
	var rows []pass
	for _, p := range rewrite.Passes() {
		if switches[p.Optimizer] != optimize.Off {
			rows = append(rows, pass{string(p.Optimizer) + ": " + p.Name, func(u *unit) error {
				err := g.Run(p)
				u.roots = g.Roots
				return err
			}})
		}
	}
	for _, plugin := range plugins {
		rows = append(rows, pass{"plug-in " + plugin.Name, func(u *unit) error { return u.runPlugin(plugin) }})
	}
	return rows, nil
}

func (u *unit) deviceTypes() (kinds []string) {
	for _, n := range u.graph.Nodes() {
		if kind := u.devices[n.Device].Name.Type(); !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// nodesNamed returns those of the nodes that the graph has.
func (u *unit) nodesNamed(names []string) (nodes []*graph.Node) {
	for _, name := range names {
		if n := u.graph.Node(name); n != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func namesOf(nodes []*graph.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

// ports returns the _Arg or the _Retval nodes, in the request's order.
func ports(g *graph.Graph, opName string) []*graph.Node {
	nodes := g.NodesOf(opName)
	slices.SortFunc(nodes, func(a, b *graph.Node) int { return a.Int("index") - b.Int("index") })
	return nodes
}

func (u *unit) item() *optimize.Item {
	item := &optimize.Item{Graph: u.graph, Feeds: namesOf(ports(u.graph, "_Arg")), InitOps: namesOf(u.nodesNamed(u.targets))}
	for _, result := range ports(u.graph, "_Retval") {
		item.Fetches = append(item.Fetches, result.Inputs[0].Node.Name)
	}
	named := item.Preserved()
	others := graph.Distinct(append(withoutResults(u.roots), u.nodesNamed(u.options.Keep)...))
	item.Kept = slices.DeleteFunc(namesOf(others), func(name string) bool {
		_, isNamed := slices.BinarySearch(named, name)
		return isNamed
	})
	return item
}

// checkDevices checks that what was done after placement can run where it is.
func (u *unit) checkDevices() error {
	for _, n := range u.graph.Nodes() {
		d, known := u.devices[n.Device]
		if !known {
			return n.Errorf("the node is on %q, which is not one of the program's devices", n.Device)
		}
		if kind := d.Name.Type(); !n.Def.RunsOn(kind) {
			return n.Errorf("the op has no kernel for devices of type %s", kind)
		}
	}
	return nil
}
