package savedmodel

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// deviceAttr holds the device that a plain graph's node requested. TensorFlow won't
// load a model that names tasks it lacks, but ignores an attribute such as this.
const deviceAttr = "_troupe_device"

func hideDevices(def *tfpb.GraphDef) {
	for _, n := range allNodes(def) {
		if n.GetDevice() == "" {
			continue
		}
		if n.Attr == nil {
			n.Attr = op.Attrs{}
		}
		n.Attr[deviceAttr], n.Device = op.Attr(n.GetDevice()), ""
	}
}

func revealDevices(def *tfpb.GraphDef) {
	for _, n := range allNodes(def) {
		if device := op.Attrs(n.GetAttr()).Str(deviceAttr); device != "" {
			n.Device = device
			delete(n.Attr, deviceAttr)
		}
	}
}

// allNodes returns the nodes of a graph and of its functions.
func allNodes(def *tfpb.GraphDef) []*tfpb.NodeDef {
	nodes := slices.Clone(def.GetNode())
	for _, function := range def.GetLibrary().GetFunction() {
		nodes = append(nodes, function.GetNodeDef()...)
	}
	return nodes
}
