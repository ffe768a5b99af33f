package rewrite

import (
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/internal/kernels/fused"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// maxFusedOps is enough for a bias, a batch norm's two steps, a shortcut and an activation.
const maxFusedOps = 6

// fuse lets a product take in the nodes that follow it, for as long as each is its
// only user. The fused node has the last one's name.
func fuse(g *Graph) {
	f := &fuser{Graph: g, uses: g.Uses(), varies: make([]bool, len(g.Nodes())), sideUsed: g.sideUsed(), absorbedBy: map[*graph.Node]*graph.Node{}}
	for _, n := range g.order {
		f.varies[n.ID()] = n.Op == "_Arg" || n.Role() == graph.Merge || slices.ContainsFunc(n.Inputs, f.isVarying)
		f.absorbPadding(n)
		f.extend(n)
	}
	for i := range g.Roots {
		for f.absorbedBy[g.Roots[i]] != nil {
			g.Roots[i] = f.absorbedBy[g.Roots[i]]
		}
	}
}

type fuser struct {
	*Graph
	uses       []int
	varies     []bool // by ID: whether it comes from a feed, a branch or a loop, rather than from weights alone
	sideUsed   map[*graph.Node]bool
	absorbedBy map[*graph.Node]*graph.Node
}

func (f *fuser) isVarying(o graph.Output) bool { return f.varies[o.Node.ID()] }

var fusedForms = map[string]string{
	"MatMul": "_FusedMatMul", "Conv2D": "_FusedConv2D", "DepthwiseConv2dNative": "_FusedDepthwiseConv2dNative",
	"_FusedMatMul": "_FusedMatMul", "_FusedConv2D": "_FusedConv2D", "_FusedDepthwiseConv2dNative": "_FusedDepthwiseConv2dNative",
}

// extend makes n the fused form of itself and the product that it takes, if it can.
func (f *fuser) extend(n *graph.Node) {
	stage, positions := stageOf(n)
	for at := range positions {
		product, operands := n.Inputs[at].Node, slices.Delete(slices.Clone(n.Inputs), at, at+1)
		if !f.canAbsorb(product, n) || !f.canFollow(product, n, stage, operands) {
			continue
		}
		inputs := slices.Concat(product.Inputs, operands)
		attrs := maps.Clone(product.Attrs)
		attrs["fused_ops"], attrs["num_args"] = op.Attr(append(product.Strs("fused_ops"), stage)), op.Attr(len(inputs)-2)
		delete(attrs, "grad_a")
		delete(attrs, "grad_b")
		if fusedForms[product.Op] == "_FusedConv2D" {
			attrs["TArgs"], attrs["num_host_args"] = op.Attr(slices.Repeat(n.OutputTypes[:1], len(inputs)-2)), op.Attr(0)
		}
		switch stage {
		case "FusedBatchNorm":
			attrs["epsilon"] = n.Attrs["epsilon"]
		case "LeakyRelu":
			attrs["leakyrelu_alpha"] = n.Attrs["alpha"]
		}
		f.replace(n, fusedForms[product.Op], attrs, inputs...)
		n.Controls, f.absorbedBy[product] = append(n.Controls, product.Controls...), n
		return
	}
}

// stageOf returns a node's name in fused_ops, and how many of its first inputs could be the product.
func stageOf(n *graph.Node) (name string, positions int) {
	switch n.Op {
	case "BiasAdd", "Relu", "Relu6", "LeakyRelu":
		return n.Op, 1
	case "Add", "AddV2":
		return "Add", 2
	case "Mul":
		return n.Op, 2
	case "FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3":
		return "FusedBatchNorm", 1
	}
	return "", 0
}

func (f *fuser) canAbsorb(product, n *graph.Node) bool {
	form := fusedForms[product.Op]
	if form == "" || f.uses[product.ID()] != 1 || f.Preserved[product] || product.Device != n.Device || product.Type("T") != tensor.Float32 {
		return false
	}
	if product.Int("num_host_args") > 0 {
		return false
	}
	def := f.Library.Find(form)
	return def != nil && def.RunsOn(f.deviceType(n)) && hasChannelsLast(product) && hasChannelsLast(n)
}

func hasChannelsLast(n *graph.Node) bool {
	format := n.Str("data_format")
	return format == "" || format == "NHWC"
}

func (f *fuser) canFollow(product, n *graph.Node, stage string, operands []graph.Output) bool {
	before := product.Strs("fused_ops")
	switch {
	case len(before) >= maxFusedOps:
		return false
	case stage == "FusedBatchNorm": // Its other outputs would be lost.
		return !n.Bool("is_training") && !slices.Contains(before, stage) && n.InputTypes[1] == tensor.Float32 && !f.sideUsed[n]
	case len(operands) == 0: // _FusedConv2D must have an operand.
		return len(product.Inputs) > 2 && !slices.Contains(before, "LeakyRelu") || product.Op == "MatMul"
	}
	// A formula can take in the product and this operand's own nodes, such as a batch norm's.
	if from := operands[0].Node; !f.isVarying(operands[0]) && from.Device == n.Device && f.isOnCPU(n) && fused.Lower(&from.Node) != nil {
		return false
	}
	// The product would have to wait for what another device is still computing.
	return !f.isVarying(operands[0]) || operands[0].Node.Device == n.Device
}
