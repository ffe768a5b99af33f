package compile

import (
	"context"
	"fmt"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Call is an eager call of a function, or of an op that has functions, such as While.
type Call struct {
	Op     string
	Attrs  op.Attrs
	Device device.Name // where the nodes that ask for no device go
	Args   []Argument
}

// Argument is where a tensor for a [Call] is.
type Argument struct {
	DType tensor.DType
	// Devices has one device or, for a packed handle, that of each component. A node
	// that takes a packed handle gets the component on its own device.
	Devices []device.Name
}

// packedArg is the feeds that make up a packed handle. Until it is unpacked, the first stands for all.
type packedArg struct {
	feeds   []int
	devices []device.Name
	home    device.Name
}

// Function returns the program for a call. It has a feed for each device of each
// argument, in order, which is taken on that device.
func Function(ctx context.Context, library *graph.Library, call Call, options Options) (*Program, error) {
	g := graph.New(library)
	u := &unit{Compiler: &Compiler{options: options, ties: func() map[string]tie { return nil }}, ctx: ctx, graph: g}
	u.program.Function = call.Op
	inputs := make([]graph.Output, len(call.Args))
	for i, arg := range call.Args {
		packed := packedArg{devices: arg.Devices, home: call.Device}
		for component, where := range arg.Devices {
			n, err := g.Add(fmt.Sprintf("arg%d", i), "Placeholder", op.With("dtype", arg.DType))
			if err != nil {
				return nil, err
			}
			if n.Device = where.String(); component == 0 {
				inputs[i] = n.Out(0)
			}
			packed.feeds, u.request.Feeds = append(packed.feeds, len(u.request.Feeds)), append(u.request.Feeds, n.Name)
		}
		if len(arg.Devices) > 1 {
			u.packed = append(u.packed, packed)
		}
	}
	n, err := g.Add(call.Op, call.Op, call.Attrs, inputs...)
	if err != nil {
		return nil, err
	}
	n.Device = call.Device.String()
	for i := range n.OutputTypes {
		u.request.Fetches = append(u.request.Fetches, n.Out(i).String())
	}
	if len(n.OutputTypes) == 0 { // Otherwise its effects run anyway, and waiting for it would add transfers.
		u.request.Targets = []string{n.Name}
	}
	return u.compile()
}

// unpack gives each user of a packed handle the component on its own device, with
// its own copy of the nodes that carry the handle into branches and loops.
func (u *unit) unpack() error {
	if len(u.packed) == 0 {
		return nil
	}
	for _, packed := range u.packed {
		i := slices.IndexFunc(u.graph.Nodes(), func(n *graph.Node) bool { return n.Op == "_Arg" && n.Int("index") == packed.feeds[0] })
		if i < 0 {
			continue
		}
		if err := u.unpackArg(u.graph.Nodes()[i], packed); err != nil {
			return err
		}
	}
	return u.prune()
}

func (u *unit) unpackArg(arg *graph.Node, packed packedArg) error {
	order, err := u.graph.Sorted()
	if err != nil {
		return err
	}
	copies := map[*graph.Node][]*graph.Node{} // of each carrier, by component
	takesHandle := func(o graph.Output) bool { return copies[o.Node] != nil && o.DType() == tensor.Resource }
	var carriers, users []*graph.Node
	for _, n := range order {
		switch takes := slices.ContainsFunc(n.Inputs, takesHandle); {
		case n == arg || takes && (n.Op == "Identity" || n.Role() != graph.Ordinary):
			for _, where := range packed.devices {
				c := u.graph.Copy(n.Name, n)
				c.Device, copies[n] = where.String(), append(copies[n], c)
			}
			carriers = append(carriers, n)
		case takes:
			users = append(users, n)
		}
	}
	useComponent := func(n *graph.Node, component int) {
		n.Rewire(func(source *graph.Node) *graph.Node {
			if copies[source] != nil {
				return copies[source][component]
			}
			return source
		})
	}
	for component, feed := range packed.feeds {
		copies[arg][component].Attrs["index"] = op.Attr(feed)
		for _, n := range carriers {
			useComponent(copies[n][component], component)
		}
	}
	for _, n := range users {
		component, err := packed.componentFor(n)
		if err != nil {
			return err
		}
		useComponent(n, component)
	}
	for _, n := range u.graph.Nodes() { // What is left only waits for a carrier, and any copy will do.
		useComponent(n, max(slices.Index(packed.devices, packed.home), 0))
	}
	return nil
}

func (p packedArg) componentFor(n *graph.Node) (int, error) {
	want, err := device.Parse(n.Device)
	if err != nil {
		return 0, n.Errorf("%w", err)
	}
	if component := slices.IndexFunc(p.devices, want.Matches); component >= 0 {
		return component, nil
	}
	return 0, n.Errorf("the node is on %v, but its packed handle has components only on %v", want, p.devices)
}
