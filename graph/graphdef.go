package graph

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/protofile"
	"github.com/tensortroupe/troupe/internal/textfile"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Parse reads a GraphDef in binary or text form. It ignores fields that it doesn't know.
func Parse(data []byte) (*tfpb.GraphDef, error) {
	def := new(tfpb.GraphDef)
	if err := unmarshal(data, def, func() bool { return len(def.GetNode()) > 0 }); err != nil {
		return nil, errs.Invalid("not a GraphDef: %w", err)
	}
	return def, nil
}

// ParseFunction reads a FunctionDef as [Parse] reads a GraphDef.
func ParseFunction(data []byte) (*tfpb.FunctionDef, error) {
	def := new(tfpb.FunctionDef)
	if err := unmarshal(data, def, func() bool { return def.GetSignature().GetName() != "" }); err != nil {
		return nil, errs.Invalid("not a FunctionDef: %w", err)
	}
	return def, nil
}

// unmarshal reads either form of a message. Text can be valid binary by chance,
// as a run of unknown fields, so a form counts only if it gives some content.
func unmarshal(data []byte, message proto.Message, hasContent func() bool) error {
	if proto.Unmarshal(data, message) == nil && hasContent() {
		return nil
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return fmt.Errorf("the file is cut short, damaged or another kind of file; as text, %w", err)
	}
	if bytes.ContainsAny(text, "\x01\x12") {
		return errors.New("the file is cut short, damaged or another kind of file")
	}
	if err := protofile.CheckText(text); err != nil {
		return err
	}
	if err := (prototext.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, message); err != nil {
		return err
	}
	if !hasContent() {
		return errors.New("the file is empty, or holds another kind of message")
	}
	return nil
}

// Import returns the graph that def describes, with attribute defaults filled in,
// after checking it as [Graph.Validate] does. The graph shares def's attribute values.
func Import(def *tfpb.GraphDef, ops *op.Registry) (*Graph, error) {
	library, err := NewLibrary(ops, def.GetLibrary().GetFunction()...)
	if err != nil {
		return nil, err
	}
	g := New(library)
	g.Versions = def.GetVersions()
	if err := g.addDefs(def.GetNode(), nil); err != nil {
		return nil, err
	}
	g.upgradePlaceholders()
	err = g.connect(def.GetNode(), func(input string) ([]Output, error) {
		output, err := g.Output(input)
		return []Output{output}, err
	})
	if err != nil {
		return nil, err
	}
	return g, g.Validate()
}

// upgradePlaceholders mends graphs from before TensorFlow could tell a scalar's shape from an unknown one.
func (g *Graph) upgradePlaceholders() {
	const lastAmbiguousVersion = 21
	if g.Versions.GetProducer() > lastAmbiguousVersion {
		return
	}
	for _, n := range g.nodes {
		if n.Op == "Placeholder" && n.Def != nil && len(n.Shape("shape").Dims) == 0 {
			n.Attrs["shape"] = op.Attr(tensor.PartialShape{})
		}
	}
}

// addDefs adds nodes without their edges. Placeholders take their values from given.
func (g *Graph) addDefs(defs []*tfpb.NodeDef, given op.Attrs) error {
	for _, def := range defs {
		n := &Node{Op: def.GetOp(), Node: op.Node{Name: def.GetName()}}
		if err := g.checkNewName(n.Name, n.Op); err != nil {
			return err
		}
		attrs, err := substitute(def.GetAttr(), given, 0)
		if signature := g.Library.Find(n.Op); err == nil && signature != nil {
			n.Node, err = signature.Bind(n.Name, attrs)
		} else {
			n.Attrs = maps.Clone(attrs)
		}
		if err != nil {
			return errs.AtNode(err, def.GetName(), n.Op)
		}
		n.Device, n.Ops = def.GetDevice(), g.Library.ops
		g.adopt(n)
	}
	return nil
}

func (g *Graph) checkNewName(name, opName string) error {
	switch {
	case name == "" || strings.HasPrefix(name, "^") || strings.Contains(name, ":"):
		return errs.Invalid("%q can't be the name of a node (%s)", name, opName)
	case g.byName[name] != nil:
		return errs.Invalid("two nodes are called %q", name)
	}
	return nil
}

func (g *Graph) connect(defs []*tfpb.NodeDef, resolve func(input string) ([]Output, error)) error {
	for _, def := range defs {
		n := g.byName[def.GetName()]
		for _, input := range def.GetInput() {
			name, isControl := strings.CutPrefix(input, "^")
			if control := g.byName[name]; isControl && control != nil {
				n.Controls = append(n.Controls, control)
				continue
			}
			outputs, err := resolve(name)
			if err != nil {
				return n.Errorf("input %q: %v", input, err)
			}
			if !isControl {
				n.Inputs = append(n.Inputs, outputs...)
				continue
			}
			for _, output := range outputs { // A function's argument can be a control input.
				n.After(output.Node)
			}
		}
	}
	return nil
}

// Output returns the tensor of a name such as "x:1". "x" means "x:0".
func (g *Graph) Output(name string) (Output, error) {
	nodeName, digits, hasIndex := strings.Cut(name, ":")
	n, err := g.Lookup(nodeName)
	if err != nil {
		return Output{}, err
	}
	var index uint64
	if hasIndex {
		if index, err = strconv.ParseUint(digits, 10, 20); err != nil {
			return Output{}, errs.Invalid("%q is not a tensor's name, which is NODE or NODE:NUMBER", name)
		}
	}
	if n.Def != nil && int(index) >= len(n.OutputTypes) {
		return Output{}, errs.Invalid("there is no tensor %q: node %q (%s) has %d outputs", name, n.Name, n.Op, len(n.OutputTypes))
	}
	return n.Out(int(index)), nil
}

// Lookup returns the node of this name, or a NOT_FOUND error that lists the likeliest ones.
func (g *Graph) Lookup(name string) (*Node, error) {
	if n := g.byName[name]; n != nil {
		return n, nil
	}
	return nil, errs.New(codes.NotFound, "there is no node %q; the graph has %s", name, wording.Nearest(name, maps.Keys(g.byName)))
}

// Def returns the graph as TensorFlow stores it, with the functions that it uses.
func (g *Graph) Def() *tfpb.GraphDef { return g.DefOf(g.nodes) }

// DefOf is [Graph.Def] for some of the nodes.
func (g *Graph) DefOf(nodes []*Node) *tfpb.GraphDef {
	def := &tfpb.GraphDef{Versions: g.Versions}
	for _, n := range nodes {
		def.Node = append(def.Node, n.def(func(input Output) string {
			if input.Index == 0 {
				return input.Node.Name
			}
			return input.String()
		}))
	}
	if used := g.Library.usedBy(def.Node); len(used) > 0 {
		def.Library = &tfpb.FunctionDefLibrary{Function: used}
	}
	return def
}

func (n *Node) def(spell func(Output) string) *tfpb.NodeDef {
	def := &tfpb.NodeDef{Name: n.Name, Op: n.Op, Device: n.Device, Attr: maps.Clone(n.Attrs)}
	for _, input := range n.Inputs {
		def.Input = append(def.Input, spell(input))
	}
	for _, control := range n.Controls {
		def.Input = append(def.Input, "^"+control.Name)
	}
	return def
}

// FunctionDef returns a graph whose nodes are all to run, as a function of its _Arg
// nodes. It lists no control outputs: TensorFlow
// runs the stateful nodes of such a function, even those that are dead or in loops.
func (g *Graph) FunctionDef(name string, args []*Node, results []Output) *tfpb.FunctionDef {
	signature := &tfpb.OpDef{Name: name, IsStateful: true}
	def := &tfpb.FunctionDef{Signature: signature, Ret: map[string]string{}}
	for _, n := range args {
		signature.InputArg = append(signature.InputArg, &tfpb.OpDef_ArgDef{Name: n.Name, Type: n.Attrs["T"].GetType()})
	}
	for _, n := range g.nodes {
		if n.Op != "_Arg" {
			def.NodeDef = append(def.NodeDef, n.def(spellInFunction))
		}
	}
	for i, result := range results {
		key := fmt.Sprintf("output_%d", i)
		signature.OutputArg = append(signature.OutputArg, &tfpb.OpDef_ArgDef{Name: key, Type: tfpb.DataType(result.DType().Base())})
		def.Ret[key] = spellInFunction(result)
	}
	return def
}

func spellInFunction(o Output) string {
	if o.Node.Op != "_Arg" {
		for _, arg := range o.Node.Def.Proto.GetOutputArg() {
			if first, end, _ := o.Node.OutputRange(arg.GetName()); o.Index < end {
				return fmt.Sprintf("%s:%s:%d", o.Node.Name, arg.GetName(), o.Index-first)
			}
		}
	}
	return o.Node.Name
}
