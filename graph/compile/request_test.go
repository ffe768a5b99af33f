package compile_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// chain is x → y → z, where z also waits for "first", beside a node that nothing needs.
func chain() *graph.Builder {
	b := graph.NewBuilder(ops)
	x := b.Placeholder("x", tensor.Float32).With("shape", tensor.Ranked(tensor.Unknown, 2))
	b.Op("Neg", b.Op("Neg", x).Named("y")).Named("z").After(b.Op("Effect").Named("first"))
	b.Op("Effect").Named("spare")
	return b
}

func TestAProgramHasOnlyWhatItsRequestNeeds(t *testing.T) {
	c := compilerOf(t, chain(), compile.Options{Config: compile.Config{Optimizers: optimize.None()}})
	for want, request := range map[string]compile.Request{
		"[x y y/_fetch]":             {Fetches: []string{"y"}},
		"[first x/_feed y z]":        {Feeds: []string{"x"}, Targets: []string{"z:0"}},
		"[first y/_feed z z/_fetch]": {Feeds: []string{"y:0"}, Fetches: []string{"z:0"}},
		"[y/_feed y/_fetch]":         {Feeds: []string{"y"}, Fetches: []string{"y"}},
		"[spare]":                    {Feeds: []string{"x"}, Targets: []string{"spare"}},
		"[x/_feed]":                  {Feeds: []string{"x"}, Targets: []string{"x"}},
		"[x y y/_fetch y/_fetch_1]":  {Fetches: []string{"y", "y:0"}},
		"[first spare x y y/_fetch]": {Fetches: []string{"y"}, Targets: []string{"first", "spare"}},
	} {
		expect.Equal(t, fmt.Sprint(request), fmt.Sprint(slices.Sorted(maps.Keys(devicesOf(compiled(t, c, request))))), want)
	}
}

func TestAProgramSaysWhatEachFeedMustBe(t *testing.T) {
	program := compiled(t, compilerOf(t, chain(), compile.Options{}), compile.Request{Feeds: []string{"y", "x"}, Fetches: []string{"z"}})
	expect.Equal(t, "feeds", program.Feeds, []tensor.Spec{
		{DType: tensor.Float32}, {DType: tensor.Float32, Shape: tensor.Ranked(tensor.Unknown, 2)},
	})
}

func TestEachPartKnowsItsFeedsAndFetches(t *testing.T) {
	b := graph.NewBuilder(ops)
	b.Op("Neg", b.Placeholder("x0", tensor.Float32)).Named("y0").On("/task:0")
	b.Op("Neg", b.Placeholder("x1", tensor.Float32)).Named("y1").On("/task:1")
	program := compiled(t, compilerOf(t, b, compile.Options{}), compile.Request{Feeds: []string{"x1", "x0"}, Fetches: []string{"y1", "y0", "y1"}})
	var got []string
	for _, part := range program.Parts {
		got = append(got, fmt.Sprint(part.Device, part.Feeds, part.Fetches))
		expect.Equal(t, "a feed's index in its part", withOp(imported(t, part.Graph), "_Arg")[0].Int("index"), 0)
	}
	expect.Equal(t, "parts", got, []string{cpu(0, 0) + " [1] [1]", cpu(1, 0) + " [0] [0 2]"})
}

func TestABadRequestIsRefusedWithTheChoices(t *testing.T) {
	b := chain()
	b.Op("Enter", b.Op("Floats")).With("frame_name", "loop").Named("inside")
	compiler, z := compilerOf(t, b, compile.Options{}), []string{"z"}
	for _, c := range []struct {
		request compile.Request
		code    codes.Code
		want    []string
	}{
		{compile.Request{}, codes.InvalidArgument, []string{"needs a fetch or a target", `"spare", "z"`}},
		{compile.Request{Feeds: []string{"w"}, Fetches: z}, codes.NotFound, []string{`feed "w"`, `placeholders are "x:0"`}},
		{compile.Request{Feeds: []string{"x", "x:0"}, Fetches: z}, codes.InvalidArgument, []string{`"x:0" is fed twice`}},
		{compile.Request{Fetches: []string{"w"}}, codes.NotFound, []string{`fetch "w"`, `"y", "z"`}},
		{compile.Request{Fetches: []string{"z:1"}}, codes.InvalidArgument, []string{`fetch "z:1"`, "has 1 outputs"}},
		{compile.Request{Fetches: []string{"inside"}}, codes.InvalidArgument, []string{"can't be fetched", `loop "loop"`}},
		{targets("w"), codes.NotFound, []string{`target "w"`, `"spare"`}},
	} {
		_, err := compiler.Compile(t.Context(), c.request)
		expect.Error(t, err, c.code, c.want...)
	}
}

func TestOnlyOpsThatWouldRunNeedToExist(t *testing.T) {
	def := defOf(t, chain())
	def.Node = append(def.Node, &tfpb.NodeDef{Name: "odd", Op: "Odd"}, &tfpb.NodeDef{Name: "even", Op: "Even", Input: []string{"odd"}})
	def.GetNode()[1].Input = []string{"even"} // y
	c := compile.New(imported(t, def), compile.Options{Cluster: new(fakeCluster)})
	_, err := c.Compile(t.Context(), targets("z"))
	expect.Error(t, err, codes.Unimplemented, `["Even" "Odd"]`)

	program := compiled(t, c, compile.Request{Feeds: []string{"even"}, Fetches: []string{"z"}})
	expect.Equal(t, "the type that its consumer implies", program.Feeds[0].DType, tensor.Float32)
}

func TestCompilingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := compilerOf(t, chain(), compile.Options{}).Compile(ctx, targets("z"))
	expect.Error(t, err, codes.Canceled)
}
