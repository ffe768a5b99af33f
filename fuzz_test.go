package troupe_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/errs"
)

func FuzzAPlanIsInvalidOrHasSteps(f *testing.F) {
	f.Add([]byte(`{"model": "m", "cluster": {"ps": 1}, "devices": 2, "steps": [{"feeds": {"x": "a.npz[k]"}, "fetches": ["y"], "repeat": 2}]}`))
	path := filepath.Join(f.TempDir(), "plan.json")
	f.Fuzz(func(t *testing.T, data []byte) {
		expect.OK(t, os.WriteFile(path, data, 0o666))
		if plan, err := troupe.ReadPlan(path); err != nil {
			expect.Error(t, err, codes.InvalidArgument, "plan.json")
		} else if plan.Model == "" || len(plan.Steps) == 0 {
			t.Errorf("got the empty plan %+v", plan)
		}
	})
}

// fuzzedGraphs are short, so that most changes to them matter.
var fuzzedGraphs = []string{`
	node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: INT } } attr { key: "shape" value { shape { dim { size: 2 } } } } }
	node { name: "c" op: "Const" attr { key: "dtype" value { type: INT } } attr { key: "value" value { tensor { dtype: INT int_val: 0 } } } }
	node { name: "s" op: "Sum" input: ["x", "c"] ~T } node { name: "n" op: "Neg" input: "c" ~T }
	node { name: "y" op: "Pack" input: ["s", "n", "^x"] device: "/cpu:1" ~T attr { key: "N" value { i: 2 } } }`, `
	node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: INT } } }
	node { name: "e" op: "Enter" input: "x" ~T attr { key: "frame_name" value { s: "f" } } }
	node { name: "m" op: "Merge" input: ["e", "n"] ~T attr { key: "N" value { i: 2 } } }
	node { name: "l" op: "Less" input: ["m", "m"] ~T } node { name: "c" op: "LoopCond" input: "l" }
	node { name: "s" op: "Switch" input: ["m", "c"] ~T } node { name: "g" op: "Neg" input: "s:1" device: "/cpu:1" ~T }
	node { name: "n" op: "NextIteration" input: "g" ~T } node { name: "y" op: "Exit" input: "s" ~T }`, `
	node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: INT } } }
	node { name: "w" op: "While" input: "x" attr { key: "T" value { list { type: INT } } } attr { key: "cond" value { ~F } } attr { key: "body" value { ~F } } }
	node { name: "y" op: "If" input: ["w", "x"] attr { key: "Tcond" value { type: INT } } attr { key: "then_branch" value { ~F } }
		attr { key: "else_branch" value { ~F } } attr { key: "Tin" value { list { type: INT } } } attr { key: "Tout" value { list { type: INT } } } }
	library { function {
		signature { name: "F" input_arg { name: "a" type_attr: "T" } output_arg { name: "b" type_attr: "T" } attr { name: "T" type: "type" } }
		node_def { name: "n" op: "Neg" input: "a" attr { key: "T" value { placeholder: "T" } } } ret { key: "b" value: "n:y:0" } } }`,
}

func FuzzAGraphIsRefusedOrCompilesToValidPartitions(f *testing.F) {
	const typed = `attr { key: "T" value { type: DT_INT32 } }`
	expand := strings.NewReplacer("~T", typed, "~F", `func { name: "F" `+typed+` }`, "INT", "DT_INT32").Replace
	rt, err := troupe.New(f.Context(), troupe.WithDevices(2), troupe.WithChecks())
	expect.OK(f, err)
	defer rt.Close()
	compileBytes := func(tb testing.TB, data []byte) (*compile.Program, error) {
		def, err := graph.Parse(data)
		if err != nil {
			return nil, err
		}
		model, err := rt.LoadGraph(tb.Context(), def)
		if err != nil {
			return nil, err
		}
		defer model.Close()
		return model.Compile(tb.Context(), troupe.Step{Fetches: []string{"y"}})
	}
	for _, text := range fuzzedGraphs {
		def, err := graph.Parse([]byte(expand(text)))
		expect.OK(f, err)
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(def)
		expect.OK(f, err)
		_, err = compileBytes(f, data)
		expect.OK(f, err)
		f.Add(data)
		f.Add([]byte(expand(text)))
	}
	ops := graph.NewRegistry()
	f.Fuzz(func(t *testing.T, data []byte) {
		program, err := compileBytes(t, data)
		if errs.Code(err) == codes.Internal {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		for _, part := range program.Parts {
			_, err := graph.Import(part.Graph, ops)
			expect.OK(t, err)
		}
	})
}
