package graph_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

const compared = negatedX + total + `
	node { name: "z" op: "Sub" input: ["x", "y", "^x", "^y"] device: "/cpu:0" attr { key: "k" value { i: 1 } } }
	versions { producer: 5 }`

func TestDiffIgnoresTheOrderOfNodesAndControls(t *testing.T) {
	other := defOf(t, strings.Replace(compared, `"y", "^x", "^y"`, `"y:0", "^y", "^x"`, 1))
	slices.Reverse(other.GetNode())
	slices.Reverse(other.GetLibrary().GetFunction()[0].GetNodeDef())
	expect.Equal(t, "difference", graph.Diff(other, defOf(t, compared)), "")
}

func TestDiffSaysTheFirstDifference(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`name: "z"`, `name: "w"`, `node "z" is missing`},
		{`name: "z"`, `name: "y"`, `node "y" is there twice`},
		{"versions", `node { name: "w" } versions`, `node "w" is extra`},
		{`"Sub"`, `"Add"`, `node "z": op is "Add", not "Sub"`},
		{`"/cpu:0"`, `"/cpu:1"`, `node "z": device is "/cpu:1", not "/cpu:0"`},
		{`["x", "y",`, `["y", "x",`, `node "z": inputs are`},
		{`, "^y"`, ``, `node "z": inputs are`},
		{`{ i: 1 }`, `{ i: 7 }`, `node "z": attribute "k" is {i:7}, not {i:1}`},
		{`key: "k"`, `key: "a"`, `node "z": attribute "a"`},
		{`"AddN"`, `"Pack"`, `function "total": node "add": op is "Pack"`},
		{`"add:sum:0"`, `"xs:0"`, `function "total"`},
		{"producer: 5", "producer: 6", "versions is {producer:6}, not {producer:5}"},
	} {
		expect.Contains(t, graph.Diff(defOf(t, strings.Replace(compared, c.old, c.new, 1)), defOf(t, compared)), c.want)
	}
}
