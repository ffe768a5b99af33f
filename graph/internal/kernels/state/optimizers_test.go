package state

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/race"
)

// variables makes a resource variable for each value.
func variables(d *kerneltest.Device, values ...*tensor.Tensor) []*tensor.Tensor {
	handles := make([]*tensor.Tensor, len(values))
	for i, value := range values {
		handles[i] = handle(d, "", anonymous)
		d.Run("AssignVariableOp", nil, handles[i], value)
	}
	return handles
}

func valueOf(t *testing.T, d *kerneltest.Device, variable *tensor.Tensor) *tensor.Tensor {
	t.Helper()
	v, err := variableIn(&op.Context{Env: d.Env}, variable)
	if err != nil {
		t.Fatal(err)
	}
	return v.Value
}

// trainOnce runs one form of an optimizer on fixed numbers, and returns its variables.
// A sparse form gets the rows of the same gradient, in reverse.
func trainOnce(t *testing.T, d *kerneltest.Device, o optimizer, form forms, option bool) (values []*tensor.Tensor) {
	var inputs []*tensor.Tensor
	for _, name := range strings.Fields(o.variables) {
		start := floats(1, 2)
		if name == "mg" {
			start = floats(0.1, 0.2)
		}
		if form&withReference == 0 {
			inputs = append(inputs, variables(d, start)...)
		} else {
			inputs = append(inputs, (&op.Variable{Value: start}).Ref())
		}
	}
	state := slices.Clone(inputs)
	for i, name := range strings.Fields(o.operands) {
		switch sparse := form&withSparse != 0; {
		case name == "indices":
			if sparse {
				inputs = append(inputs, tensor.Of([]int32{1, 0}))
			}
		case (name == "grad" || name == "delta") && sparse:
			inputs = append(inputs, floats(-3, 0.5))
		case name == "grad" || name == "delta":
			inputs = append(inputs, floats(0.5, -3))
		case name == "global_step":
			inputs = append(inputs, tensor.Scalar[int64](2))
		case name == "lr_power":
			inputs = append(inputs, tensor.Scalar[float32](-0.7))
		default:
			inputs = append(inputs, tensor.Scalar(0.1*float32(i+1)))
		}
	}
	name, _, _ := strings.Cut(o.op(form).Signature, "(")
	optionName, _, _ := strings.Cut(o.option, ":")
	d.Run(name, op.With("T", tensor.Float32, optionName, option), inputs...)
	for _, variable := range state {
		values = append(values, valueOf(t, d, variable))
	}
	return values
}

func TestEachFormOfEachOptimizer(t *testing.T) {
	// TensorFlow 2.19's weights, without the optimizer's option and then with it.
	weights := map[string][]float32{
		"GradientDescent":         {0.95, 2.3},
		"ProximalGradientDescent": {0.9029127, 2.213592},
		"Momentum":                {0.91, 2.22, 0.914, 2.388},
		"KerasMomentum":           {1.35, 3.1, 1.09, 2.74},
		"Adam":                    {0.8499178, 2.10123, 0.8756462, 2.222705},
		"AdamWithAmsgrad":         {0.8695627, 2.10123},
		"AdaMax":                  {0.8555555, 2.095238},
		"Adagrad":                 {0.95, 2.212132, 0.9552786, 2.090453},
		"AdagradV2":               {0.9583333, 2.185849, 0.9620647, 2.085309},
		"ProximalAdagrad":         {0.9128945, 2.065738},
		"AdagradDA":               {-0.1480924, 0.01659005},
		"Adadelta":                {0.9318615, 2.161872},
		"RMSProp":                 {0.6440983, 1.506066},
		"CenteredRMSProp":         {0.6366835, 1.592434},
		"Ftrl":                    {-0.1095526, 1.351497, -0.5860475, 1.104044},
		"FtrlV2":                  {-0.3546072, 1.224235, -0.8311022, 0.9767831},
		"AddSign":                 {0.975, 2.15},
		"PowerSign":               {0.9469082, 2.318551},
	}
	for _, o := range optimizers() {
		t.Run(o.name, func(t *testing.T) {
			d := kerneltest.New(t, optimizerOps(), resourceOps())
			for i, option := range []bool{false, true}[:len(weights[o.name])/2] {
				dense := trainOnce(t, d, o, 0, option)
				kerneltest.Near(t, dense[0], floats(weights[o.name][2*i:][:2]...), 1e-5)
				for _, form := range []forms{withReference, withSparse, allForms} {
					if o.forms&form == form {
						for j, value := range trainOnce(t, d, o, form, option) {
							kerneltest.Near(t, value, dense[j], 0)
						}
					}
				}
			}
			if weights[o.name] == nil {
				t.Error("there are no weights to compare with")
			}
		})
	}
}

func TestLargeAndHalfUpdates(t *testing.T) {
	d := kerneltest.New(t, Ops())
	ramp := func(step float32) *tensor.Tensor {
		values := make([]float32, 2*op.ChunkCost+3)
		for i := range values {
			values[i] = step * float32(i)
		}
		return floats(values...)
	}
	half := func(f float32) *tensor.Tensor { return tensor.Scalar(tensor.ToF16(f)) }
	w := variables(d, ramp(3), half(3))
	d.Run("ResourceApplyGradientDescent", nil, w[0], tensor.Scalar[float32](2), ramp(1))
	d.Run("ResourceApplyGradientDescent", nil, w[1], half(2), half(1))
	kerneltest.Near(t, valueOf(t, d, w[0]), ramp(1), 0)
	kerneltest.Near(t, valueOf(t, d, w[1]), half(1), 0)

	step := caller(t, d, "ResourceApplyGradientDescent", nil, variables(d, floats(1))[0], tensor.Scalar[float32](1), floats(1))
	if allocations := testing.AllocsPerRun(10, func() { step() }); allocations > 0 && !race.Enabled {
		t.Errorf("a small update took %v allocations", allocations)
	}
}

func TestARefusedUpdateChangesNothing(t *testing.T) {
	d := kerneltest.New(t, Ops())
	v, one := variables(d, floats(1, 2), floats(1, 1), floats(1)), tensor.Scalar[float32](1)
	d.Fails(codes.InvalidArgument, "lr must be a scalar", "ResourceApplyAdagrad", nil, v[0], v[1], floats(1), floats(1, 1))
	d.Fails(codes.InvalidArgument, "shape [1]", "ResourceApplyAdagrad", nil, v[0], v[1], one, floats(1))
	d.Fails(codes.InvalidArgument, "shape [1]", "ResourceApplyAdagrad", nil, v[0], v[2], one, floats(1, 1))
	d.Fails(codes.InvalidArgument, "not in [0, 2)", "ResourceSparseApplyAdagrad", nil, v[0], v[1], one, floats(1, 1), tensor.Of([]int64{0, 2}))
	d.Fails(codes.InvalidArgument, "must have shape [1]", "ResourceSparseApplyAdagrad", nil, v[0], v[1], one, floats(1, 1), tensor.Of([]int64{0}))
	d.Fails(codes.InvalidArgument, "l1 must be zero or more", "ResourceApplyProximalAdagrad", nil, v[0], v[1], one, tensor.Scalar[float32](-1), one, floats(1, 1))
	d.Fails(codes.Internal, "does not exist", "ResourceApplyGradientDescent", nil, handle(d, "", "none"), one, one)
	kerneltest.Near(t, valueOf(t, d, v[0]), floats(1, 2), 0)
}
