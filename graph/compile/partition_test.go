package compile_test

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const (
	deviceA = "/job:a/replica:0/task:0/cpu:0"
	deviceB = "/job:a/replica:0/task:0/cpu:1"
)

// placed builds graphs in which a node whose name starts with "a" is on device A, and any other on B.
type placed struct{ *graph.Builder }

func newPlaced(functions ...*tfpb.FunctionDef) placed {
	return placed{graph.NewBuilder(ops, functions...)}
}

func (p placed) node(name, opName string, inputs ...graph.Value) graph.Value {
	if strings.HasPrefix(name, "a") {
		return p.Op(opName, inputs...).Named(name).On(deviceA)
	}
	return p.Op(opName, inputs...).Named(name).On(deviceB)
}

func (p placed) partition(t *testing.T, options compile.PartitionOptions) map[string]*tfpb.GraphDef {
	t.Helper()
	parts, err := compile.Partition(imported(t, defOf(t, p.Builder)), options)
	expect.OK(t, err)
	return parts
}

// halves returns the two partitions, which must be valid graphs.
func (p placed) halves(t *testing.T) (a, b *graph.Graph) {
	t.Helper()
	parts := p.partition(t, compile.PartitionOptions{})
	expect.Equal(t, "locations", slices.Sorted(maps.Keys(parts)), []string{deviceA, deviceB})
	return imported(t, parts[deviceA]), imported(t, parts[deviceB])
}

// expectNodes checks all of a graph's nodes, each written as "name = Op(inputs)".
func expectNodes(t *testing.T, g *graph.Graph, want ...string) {
	t.Helper()
	var got []string
	for _, n := range g.Def().GetNode() {
		got = append(got, n.GetName()+" = "+n.GetOp()+"("+strings.Join(n.GetInput(), ", ")+")")
	}
	expect.Equal(t, "nodes", strings.Join(slices.Sorted(slices.Values(got)), "; "), strings.Join(slices.Sorted(slices.Values(want)), "; "))
}

func TestAGraphOnOneDeviceIsOnePartitionUnchanged(t *testing.T) {
	p := newPlaced()
	a1 := p.node("a1", "Floats")
	p.node("a2", "Combine", a1, a1)
	parts := p.partition(t, compile.PartitionOptions{})
	expect.Equal(t, "partitions", len(parts), 1)
	expect.Equal(t, "difference", graph.Diff(parts[deviceA], defOf(t, p.Builder)), "")
}

func TestADataEdgeBecomesASendAndARecv(t *testing.T) {
	p := newPlaced()
	p.node("b2", "Combine", p.node("a1", "Floats"), p.node("b1", "Floats"))
	incarnations := map[string]uint64{deviceA: 82, deviceB: 83}
	parts := p.partition(t, compile.PartitionOptions{Incarnation: func(name string) uint64 { return incarnations[name] }})
	a, b := imported(t, parts[deviceA]), imported(t, parts[deviceB])
	expectNodes(t, a, "a1 = Floats()", "a1/_0 = _Send(a1)")
	expectNodes(t, b, "a1/_1 = _Recv()", "b1 = Floats()", "b2 = Combine(a1/_1, b1)")
	send, recv := a.Node("a1/_0"), b.Node("a1/_1")
	if name := send.Str("tensor_name"); !regexp.MustCompile(`^edge_\d+_a1$`).MatchString(name) || recv.Str("tensor_name") != name {
		t.Errorf("%q is sent, and %q is received", name, recv.Str("tensor_name"))
	}
	for _, n := range []*graph.Node{send, recv} {
		expect.Equal(t, "send_device", n.Str("send_device"), deviceA)
		expect.Equal(t, "recv_device", n.Str("recv_device"), deviceB)
		expect.Equal(t, "send_device_incarnation", n.Int("send_device_incarnation"), 82)
	}
	expect.Equal(t, "devices", []string{send.Device, recv.Device}, []string{deviceA, deviceB})
	expect.Equal(t, "tensor_type", recv.Type("tensor_type"), tensor.Float32)
}

func TestAControlEdgeCrossesAsAnEmptyConstant(t *testing.T) {
	p := newPlaced()
	p.node("b2", "Floats").After(p.node("a1", "Floats"))
	a, b := p.halves(t)
	expectNodes(t, a, "a1 = Floats()", "a1/ctrl/_0 = Const(^a1)", "a1/_1 = _Send(a1/ctrl/_0)")
	expectNodes(t, b, "a1/_2 = _Recv()", "a1/_3 = Identity(a1/_2)", "b2 = Floats(^a1/_3)")
	value, err := a.Node("a1/ctrl/_0").Tensor("value")
	expect.OK(t, err)
	expect.Equal(t, "the constant", value.String(), "float32[0] []")
}

func TestUsesOfOneOutputShareATransfer(t *testing.T) {
	p := newPlaced()
	a1 := p.node("a1", "Floats")
	p.node("b3", "Combine", a1, p.node("b2", "Combine", a1, a1))
	a, b := p.halves(t)
	expectNodes(t, a, "a1 = Floats()", "a1/_0 = _Send(a1)")
	expectNodes(t, b, "a1/_1 = _Recv()", "b2 = Combine(a1/_1, a1/_1)", "b3 = Combine(a1/_1, b2)")
}

func TestDependantsOfOneNodeShareAControlTransfer(t *testing.T) {
	p := newPlaced()
	a1 := p.node("a1", "Floats")
	p.node("b2", "Floats").After(a1)
	p.node("b3", "Floats").After(a1)
	a, b := p.halves(t)
	expectNodes(t, a, "a1 = Floats()", "a1/ctrl/_0 = Const(^a1)", "a1/_1 = _Send(a1/ctrl/_0)")
	expectNodes(t, b, "a1/_2 = _Recv()", "a1/_3 = Identity(a1/_2)", "b2 = Floats(^a1/_3)", "b3 = Floats(^a1/_3)")
}

func tensorNames(g *graph.Graph, opName string) (names []string) {
	for _, n := range withOp(g, opName) {
		names = append(names, n.Str("tensor_name"))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestDataAndControlFromOneNodeCrossSeparately(t *testing.T) {
	p := newPlaced()
	a1 := p.node("a1", "Floats")
	p.node("b2", "Combine", a1, a1)
	p.node("b3", "Floats").After(a1)
	a, b := p.halves(t)
	expect.Equal(t, "distinct names sent", len(tensorNames(a, "_Send")), 2)
	expect.Equal(t, "names received", tensorNames(b, "_Recv"), tensorNames(a, "_Send"))
	expect.Equal(t, "the data's source", b.Node("b2").Inputs[0].Node.Op, "_Recv")
	expect.Equal(t, "the control's source", b.Node("b3").Controls[0].Op, "Identity")
}

// loop adds a loop with no Exit, whose Merge is on A and whose body is on B. Its Switch obeys the op test. It returns the Merge.
func (p placed) loop(enter, test, next string) graph.Value {
	merge := p.node("aMerge", "Merge", p.node(enter, "Enter", p.node("a1", "Bools")).With("frame_name", "loop"))
	goOn := p.node("aSwitch", "Switch", merge, p.node("aCond", test, merge))
	return merge.AddInput(p.node(next, "NextIteration", p.node("bBody", "Identity", goOn.Out(1))))
}

func TestALoopAcrossDevicesGetsAControlLoopOnEach(t *testing.T) {
	p := newPlaced()
	p.loop("aEnter", "LoopCond", "aNext")
	a, b := p.halves(t)
	for _, g := range []*graph.Graph{a, b} {
		added := map[string]int{}
		for _, n := range g.Nodes() {
			if strings.HasPrefix(n.Name, "_cloop") && n.Role() != graph.Ordinary {
				added[n.Op]++
			}
		}
		expect.Equal(t, "the control loop", added, map[string]int{"Enter": 1, "Merge": 1, "Switch": 1, "NextIteration": 1})
		scopes, err := g.Scopes()
		expect.OK(t, err)
		if len(withOp(g, "_Recv")) == 0 {
			t.Error("a partition receives nothing")
		}
		for _, recv := range withOp(g, "_Recv") {
			expect.Equal(t, "control inputs of "+recv.Name, len(recv.Controls), 1)
			expect.Equal(t, "frame of "+recv.Name, scopes[recv.ID()].Runs.String(), `loop "loop"`)
		}
	}
}

func TestAControlLoopFollowsTheLoopCondOrElseTheNextIterations(t *testing.T) {
	for test, want := range map[string]string{"LoopCond": "LoopCond", "Identity": "Merge"} {
		p := newPlaced()
		p.loop("aEnter", test, "aNext")
		a, _ := p.halves(t)
		added := slices.DeleteFunc(withOp(a, "Switch"), func(n *graph.Node) bool { return n.Name == "aSwitch" })
		expect.Equal(t, "the control loop's test", added[0].Inputs[1].Node.Op, want)
	}
}

func TestEnterAndNextIterationJoinTheirMerge(t *testing.T) {
	p := newPlaced()
	p.loop("bEnter", "LoopCond", "bNext")
	a, b := p.halves(t)
	for i, name := range []string{"bEnter", "bNext"} {
		head := a.Node("aMerge").Inputs[i].Node
		if head.Name != name || head.Device != deviceA || b.Node(name) != nil {
			t.Errorf("input %d of the Merge is %q on %s, want %q on A alone", i, head.Name, head.Device, name)
		}
	}
}

func TestAnySpellingAndAnyDeviceTypeCanBeALocation(t *testing.T) {
	spellings := []string{"/device:CPU:1", "/gpu:0", "/job:a/replica:0/task:0/cpu:1", "/job:a/task:1"}
	p := newPlaced()
	value := p.Op("Floats").On(spellings[0])
	for _, spelled := range spellings[1:] {
		value = p.Op("Neg", value).On(spelled)
	}
	parts := p.partition(t, compile.PartitionOptions{})
	expect.Equal(t, "locations by device", slices.Sorted(maps.Keys(parts)), spellings)
	for i, spelled := range spellings[1:] {
		recv := withOp(imported(t, parts[spelled]), "_Recv")[0]
		expect.Equal(t, "route", []string{recv.Str("send_device"), recv.Str("recv_device")}, spellings[i:i+2])
	}

	parts = p.partition(t, compile.PartitionOptions{
		Location: func(n *graph.Node) string {
			name, err := device.Parse(n.Device)
			expect.OK(t, err)
			return name.Task().String()
		},
		NewName: func(prefix string) string { return prefix + "/mine" },
	})
	expect.Equal(t, "locations by task", slices.Sorted(maps.Keys(parts)), []string{"", "/job:a/replica:0/task:0", "/job:a/task:1"})
	expectNodes(t, imported(t, parts[""]), "Floats_0 = Floats()", "Neg_1 = Neg(Floats_0)", "Neg_1/mine = _Send(Neg_1)")
}

func TestPartitionsKeepVersionsAndTheFunctionsTheyUse(t *testing.T) {
	var functions []*tfpb.FunctionDef
	for _, f := range [][2]string{{"inner", "Neg"}, {"outer", "inner"}, {"unused", "Neg"}} {
		b := graph.NewBuilder(ops, functions...)
		functions = append(functions, function(t, b, f[0], b.Op(f[1], b.Arg("x", tensor.Float32))))
	}
	p := newPlaced(functions...)
	call(p.Builder, "outer", p.node("a1", "Floats")).On(deviceB)
	parts := p.partition(t, compile.PartitionOptions{})
	for location, want := range map[string][]*tfpb.FunctionDef{deviceA: nil, deviceB: functions[:2]} {
		expect.Equal(t, "difference", graph.Diff(parts[location], &tfpb.GraphDef{
			Node: parts[location].GetNode(), Library: &tfpb.FunctionDefLibrary{Function: want}, Versions: defOf(t, p.Builder).GetVersions(),
		}), "")
	}
}

func TestPartitioningGivesTheSameBytesEachTime(t *testing.T) {
	p := newPlaced()
	merge := p.loop("bEnter", "LoopCond", "bNext")
	p.Op("Identity", merge).On("/gpu:0").After(p.node("b9", "Identity", merge))
	g := imported(t, defOf(t, p.Builder))
	encode := func() (data []byte) {
		parts, err := compile.Partition(g, compile.PartitionOptions{})
		expect.OK(t, err)
		for _, location := range slices.Sorted(maps.Keys(parts)) {
			data, err = proto.MarshalOptions{Deterministic: true}.MarshalAppend(data, parts[location])
			expect.OK(t, err)
		}
		return data
	}
	first := encode()
	for range 20 {
		if !bytes.Equal(encode(), first) {
			t.Fatal("the partitions differ from the first")
		}
	}
	expect.Equal(t, "change to the graph", graph.Diff(g.Def(), defOf(t, p.Builder)), "")
}
