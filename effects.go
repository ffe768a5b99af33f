package troupe

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// The ops that are stateful, or take a reference, and yet leave nothing changed for the next step.
var (
	harmlessOps = []string{
		"_Arg", "_Retval", "_Send", "_Recv", "_Verify",
		"VarHandleOp", "Variable", "VariableV2", "ReadVariableOp", "ResourceGather", "ResourceGatherNd",
		"VarIsInitializedOp", "IsVariableInitialized", "VariableShape", "DisableCopyOnRead",
		"HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2", "MutableDenseHashTableV2",
		"LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2",
		"Assert", "CheckNumerics", "CheckNumericsV2", "DebugIdentityV2", "Print", "PrintV2",
		"DeepCopy", "Empty", "GuaranteeConst", "StatelessRandomGetAlg", "RestoreV2",
		"RefIdentity", "RefSwitch", "RefMerge", "RefEnter", "RefExit", "RefNextIteration",
	}
	harmlessFamilies = []string{"TensorArray", "Stack", "Collective"}
	randomOps        = []string{"Multinomial", "RandomShuffle", "RandomStandardNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal"}
)

// changesState reports whether a program might leave anything changed. An op that it doesn't know might.
func changesState(p *compile.Program, ops *op.Registry) bool {
	mightChange := func(n *tfpb.NodeDef) bool {
		name := n.GetOp()
		if slices.Contains(harmlessOps, name) || slices.ContainsFunc(harmlessFamilies, func(family string) bool { return strings.HasPrefix(name, family) }) {
			return false
		}
		if attrs := op.Attrs(n.GetAttr()); slices.Contains(randomOps, name) {
			return attrs.Int("seed") != 0 || attrs.Int("seed2") != 0 // Only a seeded op has a counter.
		}
		def := ops.Find(name)
		return def == nil || def.Proto.GetIsStateful() || slices.ContainsFunc(def.Proto.GetInputArg(), (*tfpb.OpDef_ArgDef).GetIsRef)
	}
	return slices.ContainsFunc(p.Parts, func(part compile.Part) bool { return slices.ContainsFunc(part.Graph.GetNode(), mightChange) })
}
