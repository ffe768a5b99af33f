package graph_test

import (
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Pieces of text graphs.
const (
	ofFloats = ` attr { key: "T" value { type: DT_FLOAT } } `
	floatX   = `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }` + "\n"
	negatedX = floatX + `node { name: "y" op: "Neg" input: "x"` + ofFloats + "}\n"
)

// defOf is strict, unlike [graph.Parse], so that a slip in a test's text shows.
func defOf(t *testing.T, text string) *tfpb.GraphDef {
	t.Helper()
	def := new(tfpb.GraphDef)
	expect.OK(t, prototext.Unmarshal([]byte(text), def))
	return def
}

func imported(t *testing.T, def *tfpb.GraphDef) *graph.Graph {
	t.Helper()
	g, err := graph.Import(def, graph.NewRegistry())
	expect.OK(t, err)
	return g
}

func built(t *testing.T, b *graph.Builder) *graph.Graph {
	t.Helper()
	def, err := b.Graph()
	expect.OK(t, err)
	return imported(t, def)
}

func names(nodes []*graph.Node) []string {
	var all []string
	for _, n := range nodes {
		all = append(all, n.Name)
	}
	return all
}
