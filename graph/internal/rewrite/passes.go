package rewrite

import "github.com/tensortroupe/troupe/graph/optimize"

// Pass is one sweep of an optimizer.
type Pass struct {
	Name      string
	Optimizer optimize.Optimizer // whose switch it is under
	run       func(*Graph)
}

// Passes returns the sweeps, in order. The table in passes_test.go says which must precede which, and why.
func Passes() []Pass {
	return []Pass{
		{"remove call glue", optimize.FunctionOptimization, removeCallGlue},
		{"simplify dependencies", optimize.DependencyOptimization, simplifyDependencies},
		{"fold constants", optimize.ConstantFolding, foldConstants},
		{"simplify arithmetic", optimize.ArithmeticOptimization, simplifyArithmetic},
		{"remove untaken branches", optimize.LoopOptimization, removeUntakenBranches},
		{"simplify dependencies again", optimize.DependencyOptimization, simplifyDependencies},
		{"copy constants", optimize.ConstantFolding, copyConstantsToDevices},
		{"hoist constants", optimize.LoopOptimization, hoistConstants},
		{"merge duplicates", optimize.CommonSubgraphElimination, mergeDuplicates},
		{"mark unread products", optimize.Remapping, markUnread},
		{"look ahead in loops", optimize.Remapping, lookAhead},
		{"fold widening casts", optimize.Remapping, foldWidening},
		{"fold transposes", optimize.Remapping, foldTransposes},
		{"fuse products", optimize.Remapping, fuse},
		{"fuse element-wise ops", optimize.Remapping, fuseElementwise},
	}
}
