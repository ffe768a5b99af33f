package state

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/internal/simd"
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
	cost      int // nanoseconds for each weight
	single    formula[float32]
	double    formula[float64]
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
		forms: withReference, cost: 1, single: descend[float32], double: descend[float64],
	}, {
		name: "ProximalGradientDescent", variables: "var", operands: "alpha l1 l2 delta indices",
		forms: allForms, cost: 3, single: proximalDescend[float32], double: proximalDescend[float64],
	}, {
		name: "Momentum", variables: "var accum", operands: "lr grad indices momentum", option: nesterovOption,
		forms: allForms, cost: 1, single: momentum[float32], double: momentum[float64],
	}, {
		name: "KerasMomentum", variables: "var accum", operands: "lr grad indices momentum", option: nesterovOption,
		forms: withSparse, cost: 1, single: kerasMomentum[float32], double: kerasMomentum[float64],
	}, {
		name: "Adam", variables: "var m v", operands: "beta1_power beta2_power lr beta1 beta2 epsilon grad", option: nesterovOption,
		forms: withReference, cost: 2, single: adam[float32], double: adam[float64],
	}, {
		name: "AdamWithAmsgrad", variables: "var m v vhat", operands: "beta1_power beta2_power lr beta1 beta2 epsilon grad",
		cost: 3, single: amsgrad[float32], double: amsgrad[float64],
	}, {
		name: "AdaMax", variables: "var m v", operands: "beta1_power lr beta1 beta2 epsilon grad",
		forms: withReference, cost: 3, single: adaMax[float32], double: adaMax[float64],
	}, {
		name: "Adagrad", variables: "var accum", operands: "lr grad indices", option: slotsOption,
		forms: allForms, cost: 2, single: adagrad[float32], double: adagrad[float64],
	}, {
		name: "AdagradV2", variables: "var accum", operands: "lr epsilon grad indices", option: slotsOption,
		forms: allForms, cost: 2, single: adagrad[float32], double: adagrad[float64],
	}, {
		name: "ProximalAdagrad", variables: "var accum", operands: "lr l1 l2 grad indices", limits: proximalLimits,
		forms: allForms, cost: 5, single: proximalAdagrad[float32], double: proximalAdagrad[float64],
	}, {
		name: "AdagradDA", variables: "var gradient_accumulator gradient_squared_accumulator", operands: "grad indices lr l1 l2 global_step",
		forms: allForms, cost: 4, single: dualAveraging[float32], double: dualAveraging[float64],
	}, {
		name: "Adadelta", variables: "var accum accum_update", operands: "lr rho epsilon grad indices",
		forms: allForms, cost: 4, single: adadelta[float32], double: adadelta[float64],
	}, {
		name: "RMSProp", variables: "var ms mom", operands: "lr rho momentum epsilon grad indices",
		forms: allForms, cost: 2, single: rmsProp[float32], double: rmsProp[float64],
	}, {
		name: "CenteredRMSProp", variables: "var mg ms mom", operands: "lr rho momentum epsilon grad indices",
		forms: allForms, cost: 3, single: centeredRMSProp[float32], double: centeredRMSProp[float64],
	}, {
		name: "Ftrl", variables: "var accum linear", operands: "grad indices lr l1 l2 lr_power", option: linearOption,
		limits: ftrlLimits, forms: allForms, cost: 8, single: ftrl[float32], double: ftrl[float64],
	}, {
		name: "FtrlV2", variables: "var accum linear", operands: "grad indices lr l1 l2 l2_shrinkage lr_power", option: linearOption,
		limits: ftrlLimits, forms: allForms, cost: 8, single: ftrlV2[float32], double: ftrlV2[float64],
	}, {
		name: "AddSign", variables: "var m", operands: "lr alpha sign_decay beta grad",
		forms: withReference, cost: 4, single: addSign[float32], double: addSign[float64],
	}, {
		name: "PowerSign", variables: "var m", operands: "lr logbase sign_decay beta grad",
		forms: withReference, cost: 16, single: powerSign[float32], double: powerSign[float64],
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
			tensor.Float32: func(n *op.Node) (op.Kernel, error) {
				path, err := simd.Chosen()
				if err != nil {
					return nil, err
				}
				return applying(o, inputs, vectorized(o.name, path, o.single))(n)
			},
			tensor.Float64:  applying(o, inputs, o.double),
			tensor.Float16:  applying(o, inputs, forHalves(o.single, tensor.F16.Float32, tensor.ToF16)),
			tensor.BFloat16: applying(o, inputs, forHalves(o.single, tensor.BF16.Float32, tensor.ToBF16)),
		}),
		Cost: func(given []*tensor.Tensor) int { return o.cost * given[inputs.gradient].Size() },
	}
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
