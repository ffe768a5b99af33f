package draw

import (
	"slices"
	"sort"

	"github.com/tensortroupe/troupe/graph"
)

// box is a node, or some of one device whose names begin alike.
type box struct {
	device int
	prefix string
	nodes  []*graph.Node
}

// arrow is all the edges from one box to another.
type arrow struct {
	from, to int
	data     bool  // some edge carries a tensor
	cuts     []Cut // those that leave their device
}

// picture is a layout, reduced to what is drawn.
type picture struct {
	*Layout
	owners    map[*graph.Node]*graph.Node // the node whose box each is in, if not its own
	transfers map[*graph.Node]Cut         // the nodes that only serve a cut edge
	boxes     []*box
	boxOf     map[*graph.Node]int
	arrows    []*arrow
}

// maxNameParts is how many parts of a name can tell boxes apart, once they collapse.
const maxNameParts = 64

// picture collapses names as little as gives at most so many boxes, or else to a box for each device.
func (l *Layout) picture(maxBoxes int) *picture {
	p := &picture{Layout: l, owners: map[*graph.Node]*graph.Node{}, transfers: map[*graph.Node]Cut{}}
	p.hideTransfers()
	p.fillBoxes(func(name string) string { return name })
	collapses := len(p.boxes) > maxBoxes
	if collapses {
		p.hideSuppliers()
		fill := func(parts int) { p.fillBoxes(func(name string) string { return leading(name, parts) }) }
		tooDeep := sort.Search(maxNameParts, func(parts int) bool {
			fill(parts)
			return len(p.boxes) > maxBoxes
		})
		fill(max(tooDeep-1, 0))
	}
	if p.drawArrows(); collapses {
		p.thinControlArrows()
	}
	return p
}

// leading returns a name's first few parts. Underscores end a part as slashes do,
// since layers are often called block1_conv, block1_relu and so on.
func leading(name string, parts int) string {
	for i := range len(name) {
		if parts == 0 {
			return name[:i]
		}
		if name[i] == '/' || name[i] == '_' {
			parts--
		}
	}
	return name
}

// hideTransfers puts the nodes that only serve a cut edge in the box where that edge starts.
func (p *picture) hideTransfers() {
	for _, n := range p.order {
		cut, receives := p.cuts[n]
		switch {
		case receives && cut.control:
			p.transfers[n], p.transfers[n.Inputs[0].Node] = cut, cut
		case receives:
			p.transfers[n] = cut
		case len(n.Inputs) == 1 && p.cuts[n.Inputs[0].Node].control:
			p.transfers[n] = p.cuts[n.Inputs[0].Node]
		}
	}
	for n, cut := range p.transfers {
		p.owners[n] = cut.source
	}
}

// hideSuppliers puts constants, variables, their reads and NoOps in the box of their first consumer.
func (p *picture) hideSuppliers() {
	for _, n := range p.order {
		for source := range n.Sources {
			supplies := len(source.Inputs) == 0 && source.Op != "_Arg" || source.Op == "ReadVariableOp"
			takes := n.Op != "NoOp" || source.Op == "NoOp"
			if supplies && takes && p.owners[source] == nil && p.transfers[n].source == nil && source.Device == n.Device {
				p.owners[source] = n
			}
		}
	}
}

// thinControlArrows leaves one from each device to each other, since a function's end waits for every read in it.
func (p *picture) thinControlArrows() {
	shown := map[[2]int]bool{}
	p.arrows = slices.DeleteFunc(p.arrows, func(a *arrow) bool {
		devices := [2]int{p.boxes[a.from].device, p.boxes[a.to].device}
		if a.data {
			return false
		}
		isSpare := shown[devices] || len(a.cuts) == 0
		shown[devices] = true
		return isSpare
	})
}

func (p *picture) fillBoxes(prefixOf func(name string) string) {
	type key struct{ device, prefix string }
	byKey := map[key]int{}
	p.boxes, p.boxOf = nil, make(map[*graph.Node]int, len(p.order))
	for _, n := range p.order {
		owner := n
		for p.owners[owner] != nil {
			owner = p.owners[owner]
		}
		k := key{owner.Device, prefixOf(owner.Name)}
		if _, ok := byKey[k]; !ok {
			byKey[k], p.boxes = len(p.boxes), append(p.boxes, &box{device: p.places[k.device], prefix: k.prefix})
		}
		p.boxOf[n] = byKey[k]
		if b := p.boxes[byKey[k]]; p.transfers[n].source == nil {
			b.nodes = append(b.nodes, n)
		}
	}
}

func (p *picture) drawArrows() {
	type crossing struct {
		*arrow
		name string
	}
	byEnds, counted := map[[2]int]*arrow{}, map[crossing]bool{}
	draw := func(source, consumer *graph.Node, data bool) {
		ends := [2]int{p.boxOf[source], p.boxOf[consumer]}
		if ends[0] == ends[1] {
			return
		}
		if byEnds[ends] == nil {
			byEnds[ends] = &arrow{from: ends[0], to: ends[1]}
			p.arrows = append(p.arrows, byEnds[ends])
		}
		a := byEnds[ends]
		a.data = a.data || data
		if cut, ok := p.transfers[source]; ok && !counted[crossing{a, cut.Name}] {
			a.cuts, counted[crossing{a, cut.Name}] = append(a.cuts, cut), true
		}
	}
	for _, n := range p.order {
		for _, input := range n.Inputs {
			draw(input.Node, n, true)
		}
		for _, control := range n.Controls {
			draw(control, n, false)
		}
	}
}
