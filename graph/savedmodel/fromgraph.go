package savedmodel

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// FromGraph makes a model of a plain graph, by adding nodes that save and restore
// each variable under its node's name. It has the tag "serve" and no signature.
func FromGraph(def *tfpb.GraphDef) (*Model, error) {
	if err := checkSavable(def); err != nil {
		return nil, err
	}
	m := &Model{
		Graph: &tfpb.GraphDef{Node: slices.Clone(def.GetNode()), Library: def.GetLibrary(), Versions: def.GetVersions()},
		Tags:  []string{defaultTag}, file: graphFile{name: binaryFile}, memory: new(tensor.Pool),
	}
	if slices.ContainsFunc(def.GetNode(), isVariable) {
		m.saver = addSaver(m.Graph)
	}
	portable := proto.CloneOf(m.Graph)
	hideDevices(portable)
	var err error
	m.file.contents, err = proto.MarshalOptions{Deterministic: true}.Marshal(&tfpb.SavedModel{
		SavedModelSchemaVersion: 1,
		MetaGraphs:              []*tfpb.MetaGraphDef{{MetaInfoDef: &tfpb.MetaGraphDef_MetaInfoDef{Tags: m.Tags}, GraphDef: portable, SaverDef: m.saver}},
	})
	return m, err
}

func isVariable(n *tfpb.NodeDef) bool {
	return n.GetOp() == "VarHandleOp" || n.GetOp() == "VariableV2" || n.GetOp() == "Variable"
}

func isMutableTable(n *tfpb.NodeDef) bool {
	return strings.Contains(n.GetOp(), "Mutable") && strings.Contains(n.GetOp(), "HashTable")
}

// checkSavable refuses a graph with state that the saver would silently leave out.
func checkSavable(def *tfpb.GraphDef) error {
	refuse := func(n *tfpb.NodeDef, where string) error {
		return errs.New(codes.Unimplemented, "the state of node %q (%s)%s can't be saved from a plain graph: export the model as a SavedModel, and load that",
			n.GetName(), n.GetOp(), where)
	}
	if i := slices.IndexFunc(def.GetNode(), isMutableTable); i >= 0 {
		return refuse(def.GetNode()[i], "")
	}
	for _, function := range def.GetLibrary().GetFunction() {
		for _, n := range function.GetNodeDef() {
			if isVariable(n) || isMutableTable(n) {
				return refuse(n, fmt.Sprintf(" in function %q", function.GetSignature().GetName()))
			}
		}
	}
	return nil
}

// addSaver names each node that touches a variable by extending that variable's
// name. Scattering goes by the least name in a group, so the variable stays where it is.
func addSaver(def *tfpb.GraphDef) *tfpb.SaverDef {
	variables := slices.DeleteFunc(slices.Clone(def.GetNode()), func(n *tfpb.NodeDef) bool { return !isVariable(n) })
	taken := map[string]bool{}
	for _, n := range def.GetNode() {
		taken[n.GetName()] = true
	}
	add := func(name, kind string, attrs op.Attrs, inputs ...string) string {
		for taken[name] {
			name += "_"
		}
		taken[name] = true
		def.Node = append(def.Node, &tfpb.NodeDef{Name: name, Op: kind, Attr: attrs, Input: inputs})
		return name
	}
	constant := func(name string, value *tensor.Tensor) string {
		return add(name, "Const", op.With("dtype", value.DType(), "value", value))
	}

	var names, values, assignments []string
	var dtypes []tensor.DType
	for _, v := range variables {
		value, dtype := v.GetName(), op.Attrs(v.GetAttr()).Type("dtype")
		if v.GetOp() == "VarHandleOp" {
			value = add(value+"/save", "ReadVariableOp", op.With("dtype", dtype), value)
		}
		names, values, dtypes = append(names, v.GetName()), append(values, value), append(dtypes, dtype)
	}
	prefix := constant("saver/prefix", tensor.Scalar("model"))
	arguments := []string{prefix, constant("saver/names", tensor.Of(names)), constant("saver/slices", tensor.Of(make([]string, len(names))))}
	save := add("saver/SaveV2", "SaveV2", op.With("dtypes", dtypes), slices.Concat(arguments, values)...)
	restore := add("saver/RestoreV2", "RestoreV2", op.With("dtypes", dtypes), arguments...)
	for i, v := range variables {
		kind, attrs := "Assign", op.With("T", dtypes[i], "validate_shape", false)
		if v.GetOp() == "VarHandleOp" {
			kind, attrs = "AssignVariableOp", op.With("dtype", dtypes[i])
		}
		assignments = append(assignments, "^"+add(names[i]+"/restore", kind, attrs, names[i], fmt.Sprintf("%s:%d", restore, i)))
	}
	return &tfpb.SaverDef{
		FilenameTensorName: prefix + ":0",
		SaveTensorName:     add("saver/save", "Identity", op.With("T", tensor.String), prefix, "^"+save) + ":0",
		RestoreOpName:      add("saver/restore", "NoOp", nil, assignments...),
		Version:            tfpb.SaverDef_V2,
	}
}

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
