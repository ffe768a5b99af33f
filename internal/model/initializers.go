package model

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// initializers remembers which kind of step first filled each of an instance's tables. Only that step gives a lost
// table back its first contents, and only if it has no feeds or fetches and was run once. A training step can't pass for it.
type initializers struct {
	mu    sync.Mutex
	first map[string]*firstFill
}

type firstFill struct {
	program    string // its key
	losses     uint64 // that the session had when it last ran
	isRepeated bool   // it has run twice with no loss between
}

// admits reports whether a program may make lost state afresh.
func (i *initializers) admits(p *program) bool {
	if len(p.fills) == 0 || len(p.request.Feeds)+len(p.request.Fetches) > 0 {
		return false
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return !slices.ContainsFunc(p.fills, func(name string) bool {
		first := i.first[name]
		return first != nil && (first.program != p.key || first.isRepeated)
	})
}

// note takes a program that has just succeeded.
func (i *initializers) note(p *program, losses uint64) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, name := range p.fills {
		if first := i.first[name]; first == nil {
			i.first[name] = &firstFill{program: p.key, losses: losses}
		} else if first.program == p.key {
			first.isRepeated, first.losses = first.isRepeated || first.losses == losses, losses
		}
	}
}

// fillsOf names the tables that a program puts entries in. One name stands for all that users' ops keep on a device.
func fillsOf(p *compile.Program, ops *op.Registry) (names []string) {
	for _, part := range p.Parts {
		for _, n := range part.Graph.GetNode() {
			if def := ops.Find(n.GetOp()); n.GetOp() == "LookupTableInsertV2" || n.GetOp() == "LookupTableImportV2" {
				names = append(names, part.Device.String()+" table "+tableOf(part.Graph, n))
			} else if def != nil && def.Proto.GetIsStateful() && !graph.IsBuiltIn(def) {
				names = append(names, part.Device.String())
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// tableOf follows first inputs back from a node to the one that makes its table, and returns that table's name.
func tableOf(g *tfpb.GraphDef, n *tfpb.NodeDef) string {
	for range g.GetNode() { // First inputs could form a cycle.
		if len(n.GetInput()) == 0 || strings.Contains(n.GetOp(), "HashTable") {
			break
		}
		source, _, _ := strings.Cut(strings.TrimPrefix(n.GetInput()[0], "^"), ":")
		n = g.GetNode()[max(slices.IndexFunc(g.GetNode(), func(other *tfpb.NodeDef) bool { return other.GetName() == source }), 0)]
	}
	return cmp.Or(op.Attrs(n.GetAttr()).Str("shared_name"), n.GetName())
}
