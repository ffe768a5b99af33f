package recovery

import (
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// recoveryScope starts the name of each node that recovery adds. They name no
// device, and so run on their partition's, whatever its type.
const recoveryScope = "troupe.recovery/"

func addNode(part *compile.Part, name, opName string, attrs op.Attrs, inputs ...string) string {
	part.Graph.Node = append(part.Graph.Node, &tfpb.NodeDef{Name: recoveryScope + name, Op: opName, Attr: attrs, Input: inputs})
	return recoveryScope + name
}

// addFeed adds a feed to a program, and returns what gives a part a node for it.
func addFeed(p *compile.Program, name string, dtype tensor.DType) func(*compile.Part) string {
	place := len(p.Feeds)
	p.Feeds, p.Request.Feeds = append(p.Feeds, tensor.Spec{DType: dtype}), append(p.Request.Feeds, name)
	return func(part *compile.Part) string {
		part.Feeds = append(part.Feeds, place)
		return addNode(part, name, "_Arg", op.With("T", dtype, "index", len(part.Feeds)-1))
	}
}

func emptyProgram(devices []device.Name) *compile.Program {
	p := new(compile.Program)
	for _, name := range devices {
		p.Parts = append(p.Parts, compile.Part{Device: name, Graph: new(tfpb.GraphDef)})
	}
	return p
}

// savingProgram fetches each device's state.
func savingProgram(devices []device.Name) *compile.Program {
	p := emptyProgram(devices)
	for i := range p.Parts {
		part := &p.Parts[i]
		addNode(part, "state", "_Retval", op.With("T", tensor.Variant, "index", 0), addNode(part, "save", "_SaveState", nil))
		part.Fetches, p.Request.Fetches = []int{i}, append(p.Request.Fetches, part.Device.String())
	}
	return p
}

// restoringProgram is fed each device's state, and then the term.
func restoringProgram(devices []device.Name) *compile.Program {
	p := emptyProgram(devices)
	states := make([]string, len(devices))
	for i := range p.Parts {
		states[i] = addFeed(p, "state", tensor.Variant)(&p.Parts[i])
	}
	term := addFeed(p, "term", tensor.Uint64)
	for i := range p.Parts {
		addNode(&p.Parts[i], "restore", "_RestoreState", nil, term(&p.Parts[i]), states[i])
	}
	return p
}

// guard gives a program the term as its last feed, and has its parts on these devices check that before anything else.
func guard(p *compile.Program, devices []device.Name) *compile.Program {
	term := addFeed(p, "term", tensor.Uint64)
	for i := range p.Parts {
		part := &p.Parts[i]
		if !slices.Contains(devices, part.Device) { // A client's own device only reads and writes files.
			continue
		}
		nodes := part.Graph.GetNode()
		check := addNode(part, "check", "_CheckState", nil, term(part))
		for _, n := range nodes {
			if len(n.GetInput()) == 0 {
				n.Input = []string{"^" + check}
			}
		}
	}
	return p
}

// isLoss reports whether an error says that a task or a device is away, or has
// restarted. A kernel's error does not, whatever its code, unless it reports such a loss.
func isLoss(err error) bool {
	if code := errs.Code(err); code != codes.Unavailable && code != codes.Aborted {
		return false
	}
	cause := errs.From(err)
	isFromKernel := cause.Node != "" && cause.Device != ""
	return !isFromKernel || strings.HasPrefix(cause.Node, recoveryScope) || strings.HasPrefix(cause.Op, "Collective")
}
