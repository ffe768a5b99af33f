// Package draw shows what the compiler made of a graph: what each device holds,
// and what crosses between them, as figures or as a picture.
package draw

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/infer"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Layout is how a program lies over its devices. Its shapes trust what feeds and variables declare.
type Layout struct {
	Devices []Device // in order of name
	Cuts    []Cut    // in the order that data flows

	order      []*graph.Node // the partitions together, with each _Recv an Identity of what is sent
	properties *infer.Properties
	places     map[string]int      // in Devices, by name
	cuts       map[*graph.Node]Cut // by receiving node
}

// Device is one partition.
type Device struct {
	Name    string
	Nodes   int  // without its _Send and _Recv nodes
	Weights Size // of the variables and constants that the program uses there
}

// Cut is an edge that has become a _Send and a _Recv.
type Cut struct {
	Name     string // such as "x:0", or "^x" for a control edge
	From, To string // devices
	Spec     tensor.Spec
	Size     Size

	source  *graph.Node
	control bool // It carries no tensor, and only signals that a node has run.
}

// Tensors returns the cuts that are not control edges, and their total size.
func Tensors(cuts []Cut) (tensors []Cut, size Size) {
	for _, cut := range cuts {
		if !cut.control {
			tensors, size = append(tensors, cut), size.Plus(cut.Size)
		}
	}
	return tensors, size
}

// Size is an amount of memory.
type Size struct {
	Bytes int
	// Open is set if there may be more: an unknown size was counted as 1, or the elements vary in length.
	Open bool
}

func sizeOf(spec tensor.Spec) Size {
	_, full := spec.Shape.Full()
	bytes := float64(spec.DType.Size())
	for _, size := range spec.Shape.Dims {
		if size != tensor.Unknown {
			bytes = min(bytes*float64(size), tensor.MaxBytes)
		}
	}
	return Size{int(bytes), !full || !spec.DType.IsPlain()}
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size { return Size{s.Bytes + other.Bytes, s.Open || other.Open} }

// String returns a size such as "96 B", or "1.5+ MiB" for an open one.
func (s Size) String() string {
	amount, unit, format, more := float64(s.Bytes), "B", "%.0f%s %s", ""
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if amount >= 1024 {
			amount, unit, format = amount/1024, larger, "%.1f%s %s"
		}
	}
	if s.Open {
		more = "+"
	}
	return fmt.Sprintf(format, amount, more, unit)
}

// Survey returns the layout of a program whose ops are in a registry.
func Survey(program *compile.Program, ops *op.Registry) (*Layout, error) {
	def, receivers, err := rejoin(program)
	if err != nil {
		return nil, err
	}
	whole, err := graph.Import(def, ops)
	if err != nil {
		return nil, err
	}
	l := &Layout{places: map[string]int{}, cuts: map[*graph.Node]Cut{}}
	if l.order, err = whole.Sorted(); err != nil {
		return nil, err
	}
	if l.properties, err = infer.Graph(whole, infer.Options{AssumeValidFeeds: true, Aggressive: true, KeepGoing: true}); err != nil {
		return nil, err
	}
	for i, part := range program.Parts {
		l.Devices, l.places[part.Device.String()] = append(l.Devices, Device{Name: part.Device.String()}), i
	}
	for _, n := range l.order {
		if receivers[n.Name] {
			l.cuts[n] = l.cutBefore(n)
			l.Cuts = append(l.Cuts, l.cuts[n])
			continue
		}
		d := &l.Devices[l.places[n.Device]]
		d.Nodes++
		if spec, ok := l.properties.Weights(n); ok && spec.DType.IsPlain() {
			d.Weights = d.Weights.Plus(sizeOf(spec))
		}
	}
	return l, nil
}

// rejoin undoes partitioning, so that shapes can be followed from device to device.
func rejoin(program *compile.Program) (whole *tfpb.GraphDef, receivers map[string]bool, err error) {
	whole, receivers = &tfpb.GraphDef{Library: &tfpb.FunctionDefLibrary{}}, map[string]bool{}
	sent := map[string]string{} // the input of each _Send, by its tensor_name
	var receiving []*tfpb.NodeDef
	for _, part := range program.Parts {
		whole.Versions = part.Graph.GetVersions()
		whole.Library.Function = append(whole.Library.Function, part.Graph.GetLibrary().GetFunction()...)
		for _, n := range part.Graph.GetNode() {
			attrs := op.Attrs(n.GetAttr())
			n = &tfpb.NodeDef{Name: n.GetName(), Op: n.GetOp(), Input: n.GetInput(), Attr: attrs, Device: part.Device.String()}
			if n.GetOp() == "_Send" && len(n.GetInput()) > 0 {
				sent[attrs.Str("tensor_name")] = n.GetInput()[0]
				continue
			}
			if n.GetOp() == "_Recv" {
				receiving = append(receiving, n)
			}
			whole.Node = append(whole.Node, n)
		}
	}
	for _, n := range receiving {
		attrs := op.Attrs(n.GetAttr())
		input, ok := sent[attrs.Str("tensor_name")]
		if !ok {
			return nil, nil, errs.AtNode(errs.Invalid("the program never sends %q", attrs.Str("tensor_name")), n.GetName(), n.GetOp())
		}
		n.Op, n.Input, n.Attr = "Identity", []string{input}, op.With("T", attrs.Type("tensor_type"))
		receivers[n.GetName()] = true
	}
	return whole, receivers, nil
}

func (l *Layout) cutBefore(receiver *graph.Node) Cut {
	sent := receiver.Inputs[0]
	spec := l.spec(sent)
	cut := Cut{Name: sent.String(), From: sent.Node.Device, To: receiver.Device, Spec: spec, Size: sizeOf(spec), source: sent.Node}
	if n := sent.Node; n.Op == "Const" && cut.Size.Bytes == 0 && len(n.Controls) == 1 { // How a control edge is sent.
		cut.Name, cut.source, cut.control = "^"+n.Controls[0].Name, n.Controls[0], true
	}
	return cut
}

func (l *Layout) spec(o graph.Output) tensor.Spec {
	return tensor.Spec{DType: o.DType().Base(), Shape: l.properties.Fact(o).Shape}
}
