package state

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// optimizer describes the ops, up to four, that update variables by one formula.
type optimizer struct {
	name      string
	variables string // the weights, and then their slots
	operands  string // the gradient, the indices if there is a sparse form, and scalars
	option    string // a bool attribute and its default
	forms     forms
	limits    map[string]limit
}

// forms says which ops an optimizer has beside the one named ResourceApply.
type forms int

const (
	withReference forms = 1 << iota
	withSparse
	allForms = withReference | withSparse
)

const (
	nesterovOption = "use_nesterov: bool = false"
	slotsOption    = "update_slots: bool = true"
	linearOption   = "multiply_linear_by_lr: bool = false"
)

func optimizers() []optimizer {
	proximalLimits := map[string]limit{"lr": positive, "l1": notNegative, "l2": notNegative}
	ftrlLimits := map[string]limit{
		"lr": positiveUnlessOption, "l1": notNegative, "l2": notNegative, "l2_shrinkage": notNegative, "lr_power": notPositive,
	}
	return []optimizer{{
		name: "GradientDescent", variables: "var", operands: "alpha delta",
		forms: withReference,
	}, {
		name: "ProximalGradientDescent", variables: "var", operands: "alpha l1 l2 delta indices",
		forms: allForms,
	}, {
		name: "Momentum", variables: "var accum", operands: "lr grad indices momentum", option: nesterovOption,
		forms: allForms,
	}, {
		name: "KerasMomentum", variables: "var accum", operands: "lr grad indices momentum", option: nesterovOption,
		forms: withSparse,
	}, {
		name: "Adam", variables: "var m v", operands: "beta1_power beta2_power lr beta1 beta2 epsilon grad", option: nesterovOption,
		forms: withReference,
	}, {
		name: "AdamWithAmsgrad", variables: "var m v vhat", operands: "beta1_power beta2_power lr beta1 beta2 epsilon grad",
	}, {
		name: "AdaMax", variables: "var m v", operands: "beta1_power lr beta1 beta2 epsilon grad",
		forms: withReference,
	}, {
		name: "Adagrad", variables: "var accum", operands: "lr grad indices", option: slotsOption,
		forms: allForms,
	}, {
		name: "AdagradV2", variables: "var accum", operands: "lr epsilon grad indices", option: slotsOption,
		forms: allForms,
	}, {
		name: "ProximalAdagrad", variables: "var accum", operands: "lr l1 l2 grad indices", limits: proximalLimits,
		forms: allForms,
	}, {
		name: "AdagradDA", variables: "var gradient_accumulator gradient_squared_accumulator", operands: "grad indices lr l1 l2 global_step",
		forms: allForms,
	}, {
		name: "Adadelta", variables: "var accum accum_update", operands: "lr rho epsilon grad indices",
		forms: allForms,
	}, {
		name: "RMSProp", variables: "var ms mom", operands: "lr rho momentum epsilon grad indices",
		forms: allForms,
	}, {
		name: "CenteredRMSProp", variables: "var mg ms mom", operands: "lr rho momentum epsilon grad indices",
		forms: allForms,
	}, {
		name: "Ftrl", variables: "var accum linear", operands: "grad indices lr l1 l2 lr_power", option: linearOption,
		limits: ftrlLimits, forms: allForms,
	}, {
		name: "FtrlV2", variables: "var accum linear", operands: "grad indices lr l1 l2 l2_shrinkage lr_power", option: linearOption,
		limits: ftrlLimits, forms: allForms,
	}, {
		name: "AddSign", variables: "var m", operands: "lr alpha sign_decay beta grad",
		forms: withReference,
	}, {
		name: "PowerSign", variables: "var m", operands: "lr logbase sign_decay beta grad",
		forms: withReference,
	}}
}

func optimizerOps() []op.Op {
	var ops []op.Op
	for _, o := range optimizers() {
		for _, form := range []forms{0, withReference, withSparse, allForms} {
			if o.forms&form == form {
				ops = append(ops, o.op(form))
			}
		}
	}
	return ops
}

func (o *optimizer) op(form forms) op.Op {
	variables, operands := strings.Fields(o.variables), strings.Fields(o.operands)
	if form&withSparse == 0 {
		operands = slices.DeleteFunc(operands, func(name string) bool { return name == "indices" })
	} else if i := slices.Index(operands, "delta"); i >= 0 {
		operands[i] = "grad"
	}
	inputs := layoutOf(variables, operands, o.limits)
	return op.Op{
		Signature: o.signature(form, variables, operands),
		Shape:     op.SameShape,
		Kernel: kernelutil.ByType("T", kernelutil.Factories{
			tensor.Float32:  applying(o, inputs, formulaFor[float32]),
			tensor.Float64:  applying(o, inputs, formulaFor[float64]),
			tensor.Float16:  applying(o, inputs, halfFormulaFor[tensor.F16]),
			tensor.BFloat16: applying(o, inputs, halfFormulaFor[tensor.BF16]),
		}),
		Cost: func(given []*tensor.Tensor) int { return o.cost() * given[inputs.gradient].Size() },
	}
}

// cost is about the nanoseconds for each weight. A general power is computed in Go.
func (o *optimizer) cost() int {
	if strings.HasSuffix(o.operands, "lr_power") {
		return 8
	}
	return 1
}

func (o *optimizer) signature(form forms, variables, operands []string) string {
	name, attrs := "Apply"+o.name, "use_locking: bool = false"
	if o.option != "" {
		attrs += ", " + o.option
	}
	if form&withSparse != 0 {
		name, attrs = "Sparse"+name, "Tindices: int32|int64, "+attrs
	}
	variableType, rest := "&T", ") -> (out: &T) {"+attrs+"}"
	if form&withReference == 0 {
		name, variableType, rest = "Resource"+name, "resource", ") -> () {"+attrs+"} stateful"
	}
	var args []string
	for _, variable := range variables {
		args = append(args, variable+": "+variableType)
	}
	for _, operand := range operands {
		switch operand {
		case "indices":
			args = append(args, "indices: Tindices")
		case "global_step":
			args = append(args, "global_step: int64")
		default:
			args = append(args, operand+": T")
		}
	}
	return name + "(" + strings.Join(args, ", ") + rest
}
