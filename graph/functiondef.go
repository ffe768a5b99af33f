package graph

import (
	"fmt"

	"github.com/tensortroupe/troupe/messages/tfpb"
)

// FunctionDef returns a graph whose nodes are all to run, as a function of its _Arg
// nodes. It lists no control outputs: TensorFlow
// runs the stateful nodes of such a function, even those that are dead or in loops.
func (g *Graph) FunctionDef(name string, args []*Node, results []Output) *tfpb.FunctionDef {
	signature := &tfpb.OpDef{Name: name, IsStateful: true}
	def := &tfpb.FunctionDef{Signature: signature, Ret: map[string]string{}}
	for _, n := range args {
		signature.InputArg = append(signature.InputArg, &tfpb.OpDef_ArgDef{Name: n.Name, Type: n.Attrs["T"].GetType()})
	}
	for _, n := range g.nodes {
		if n.Op != "_Arg" {
			def.NodeDef = append(def.NodeDef, n.def(spellInFunction))
		}
	}
	for i, result := range results {
		key := fmt.Sprintf("output_%d", i)
		signature.OutputArg = append(signature.OutputArg, &tfpb.OpDef_ArgDef{Name: key, Type: tfpb.DataType(result.DType().Base())})
		def.Ret[key] = spellInFunction(result)
	}
	return def
}

func spellInFunction(o Output) string {
	if o.Node.Op != "_Arg" {
		for _, arg := range o.Node.Def.Proto.GetOutputArg() {
			if first, end, _ := o.Node.OutputRange(arg.GetName()); o.Index < end {
				return fmt.Sprintf("%s:%s:%d", o.Node.Name, arg.GetName(), o.Index-first)
			}
		}
	}
	return o.Node.Name
}
