package main

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// oddGraph sends a tensor with an odd name from one task to another.
const oddGraph = `
	node { name: "x\t\033[2J\n" op: "Placeholder" device: "/task:0"
		attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 8 } } } } }
	node { name: "y" op: "Exp" input: "x\t\033[2J\n" device: "/task:1" attr { key: "T" value { type: DT_FLOAT } } }`

func TestInspectShowsWhatTheCompilerDid(t *testing.T) {
	workIn(t, map[string]string{"odd.pbtxt": oddGraph})
	for line, want := range map[string][]string{
		"inspect odd.pbtxt --shapes":                  {"output y:0 float32[8]", `tensors: 2 float32[8] "x\t\x1b[2J\n:0" float32[8] y:0`},
		"inspect odd.pbtxt --tasks 2":                 {"cut edges: 1 with 32 B", `task:0 -> /job:worker/task:1 float32[8] 32 B "x\t\x1b[2J\n/_feed:0"`},
		"inspect digits --tasks 3 --place auto":       {"16.3 KiB of weights 63.3%", "cut edges: 2 with 384+ B"},
		"inspect digits --passes":                     {"passes of signature serving_default feed and fetch", " ms +1 _Arg, +1 _Retval"},
		"inspect digits --tasks 3 --place auto --dot": {"digraph {", "cluster_2", `dense1/kernel\nVarHandleOp float32[64,64]`},
		"inspect counter.pbtxt --target add --dot":    {"AssignAddVariableOp"},
	} {
		stdout, _ := invoke(t, 0, line)
		expect.Contains(t, strings.Join(strings.Fields(stdout), " "), want...)
		expect.Equal(t, line+" prints an escape", strings.Contains(stdout, "\x1b"), false)
	}
}

func TestInspectRefusesWhatItCannotShow(t *testing.T) {
	workIn(t, map[string]string{"effects.pbtxt": `node { name: "a" op: "NoOp" }`})
	t.Setenv("PATH", t.TempDir())
	for _, c := range []struct {
		status     int
		line, want string
	}{
		{failed, "inspect digits --svg", "install Graphviz"},
		{failed, "inspect digits --signature train", "serving_default"},
		{failed, "inspect effects.pbtxt --dot", "--fetch or --target"},
		{usageError, "inspect digits --dot --svg", "dot"},
		{usageError, "inspect digits --dot --boxes 0", "at least 1"},
	} {
		_, stderr := invoke(t, c.status, c.line)
		expect.Contains(t, stderr, c.want)
	}
}
