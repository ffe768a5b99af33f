// Package optimize holds the switches of the built-in graph optimizers, and the
// plug-ins with which users add their own.
package optimize

import (
	"maps"
	"slices"

	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Optimizer is the name of a built-in optimizer, which is that of TensorFlow's switch.
type Optimizer string

// The built-in optimizers.
const (
	ConstantFolding           Optimizer = "constant_folding"
	CommonSubgraphElimination Optimizer = "common_subgraph_elimination"
	ArithmeticOptimization    Optimizer = "arithmetic_optimization"
	DependencyOptimization    Optimizer = "dependency_optimization"
	FunctionOptimization      Optimizer = "function_optimization"
	LoopOptimization          Optimizer = "loop_optimization"
	Remapping                 Optimizer = "remapping"
)

// BuiltIn returns the names of all the built-in optimizers, in alphabetical order.
func BuiltIn() []Optimizer {
	return []Optimizer{
		ArithmeticOptimization, CommonSubgraphElimination, ConstantFolding, DependencyOptimization, FunctionOptimization, LoopOptimization, Remapping,
	}
}

// Toggle is the position of a switch.
type Toggle uint8

// An optimizer runs unless its switch is Off. On differs from Default only in that it is a request, which Off overrules with a warning.
const (
	Default Toggle = iota
	On
	Off
)

// Switches say which built-in optimizers run. One that is left out is at Default.
type Switches map[Optimizer]Toggle

// None returns switches that are all off.
func None() Switches {
	switches := Switches{}
	for _, name := range BuiltIn() {
		switches[name] = Off
	}
	return switches
}

// Check returns an error for a name or a position that doesn't exist.
func (s Switches) Check() error {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if !slices.Contains(BuiltIn(), name) {
			var choices []string
			for _, known := range BuiltIn() {
				choices = append(choices, string(known))
			}
			return errs.Invalid("there is no optimizer %q; the choices are %s", name, wording.Choices(choices))
		}
		if s[name] > Off {
			return errs.Invalid("the switch of %q must be Default, On or Off, but is %d", name, s[name])
		}
	}
	return nil
}
