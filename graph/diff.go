package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Diff describes the first difference between two graphs, or returns "" if there
// is none. It ignores the order of nodes, of control inputs and of functions.
func Diff(got, want *tfpb.GraphDef) string {
	name := func(f *tfpb.FunctionDef) string { return f.GetSignature().GetName() }
	return cmp.Or(
		diffNamed("node", got.GetNode(), want.GetNode(), (*tfpb.NodeDef).GetName, diffNode),
		diffNamed("function", got.GetLibrary().GetFunction(), want.GetLibrary().GetFunction(), name, diffFunction),
		diffMessage("versions", got.GetVersions(), want.GetVersions()),
	)
}

func diffNamed[T any](kind string, got, want []*T, name func(*T) string, diffPair func(got, want *T) string) string {
	unmatched := map[string]*T{}
	for _, item := range got {
		if unmatched[name(item)] != nil {
			return fmt.Sprintf("%s %q is there twice", kind, name(item))
		}
		unmatched[name(item)] = item
	}
	for _, item := range want {
		if unmatched[name(item)] == nil {
			return fmt.Sprintf("%s %q is missing", kind, name(item))
		}
		if diff := diffPair(unmatched[name(item)], item); diff != "" {
			return fmt.Sprintf("%s %q: %s", kind, name(item), diff)
		}
		delete(unmatched, name(item))
	}
	if len(unmatched) > 0 {
		return fmt.Sprintf("%s %q is extra", kind, slices.Min(slices.Collect(maps.Keys(unmatched))))
	}
	return ""
}

func diffNode(got, want *tfpb.NodeDef) string {
	switch gotInputs, wantInputs := canonicalInputs(got), canonicalInputs(want); {
	case got.GetOp() != want.GetOp():
		return fmt.Sprintf("op is %q, not %q", got.GetOp(), want.GetOp())
	case got.GetDevice() != want.GetDevice():
		return fmt.Sprintf("device is %q, not %q", got.GetDevice(), want.GetDevice())
	case !slices.Equal(gotInputs, wantInputs):
		return fmt.Sprintf("inputs are %q, not %q", gotInputs, wantInputs)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(got.GetAttr())), maps.Keys(want.GetAttr()))
	for _, name := range slices.Sorted(slices.Values(names)) {
		if diff := diffMessage(fmt.Sprintf("attribute %q", name), got.GetAttr()[name], want.GetAttr()[name]); diff != "" {
			return diff
		}
	}
	return ""
}

func canonicalInputs(n *tfpb.NodeDef) []string {
	var data, controls []string
	for _, input := range n.GetInput() {
		if strings.HasPrefix(input, "^") {
			controls = append(controls, input)
		} else {
			data = append(data, strings.TrimSuffix(input, ":0"))
		}
	}
	slices.Sort(controls)
	return append(data, controls...)
}

func diffFunction(got, want *tfpb.FunctionDef) string {
	if diff := diffNamed("node", got.GetNodeDef(), want.GetNodeDef(), (*tfpb.NodeDef).GetName, diffNode); diff != "" {
		return diff
	}
	got, want = proto.CloneOf(got), proto.CloneOf(want)
	got.NodeDef, want.NodeDef = nil, nil
	return diffMessage("the rest", got, want)
}

func diffMessage(what string, got, want proto.Message) string {
	if proto.Equal(got, want) {
		return ""
	}
	var oneLine prototext.MarshalOptions
	return fmt.Sprintf("%s is {%.200s}, not {%.200s}", what, oneLine.Format(got), oneLine.Format(want))
}
