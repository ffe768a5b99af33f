package model

import (
	"slices"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// changesState reports whether a program might leave anything changed. An op that it doesn't know might.
func changesState(p *compile.Program, ops *op.Registry) bool {
	mightChange := func(n *tfpb.NodeDef) bool {
		def := ops.Find(n.GetOp())
		return def == nil || def.ChangesState(n.GetAttr())
	}
	return slices.ContainsFunc(p.Parts, func(part compile.Part) bool { return slices.ContainsFunc(part.Graph.GetNode(), mightChange) })
}
