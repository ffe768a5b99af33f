//go:build (amd64 || arm64) && !purego

package systemtest

import (
	"slices"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

const subnormalFloat = float32(1e-40)

//go:noinline
func isPositive(x float32) bool { return x > 0 }

func TestEveryWayOfRunningAKernelTakesSubnormalsForZeros(t *testing.T) {
	b := graph.NewBuilder(builtIn)
	zero := b.Const(tensor.Scalar[float32](0))
	b.Op("Greater", b.Placeholder("x", tensor.Float32), zero).Named("fed")
	b.Op("Greater", b.Const(tensor.Scalar(subnormalFloat)), zero).Named("folded")
	check := func(t *testing.T, what string, positive *tensor.Tensor) {
		t.Helper()
		expect.Equal(t, what+" is above zero", slices.Contains(tensor.MustData[bool](positive), true), false)
		expect.Equal(t, "the caller's own subnormal is above zero", isPositive(subnormalFloat), true)
	}
	everywhere(t, b, 2, func(t *testing.T, model *troupe.Model) {
		for _, size := range []int{1, 1 << 20} {
			x := tensor.Of(slices.Repeat([]float32{subnormalFloat}, size))
			check(t, "a fed subnormal", fetch(t, model, "fed", troupe.Tensors{"x": x}))
		}
		check(t, "a folded subnormal", fetch(t, model, "folded", nil))
	})

	rt := newRuntime(t)
	x, err := rt.Put(t.Context(), tensor.Scalar(subnormalFloat), "")
	expect.OK(t, err)
	cast, err := rt.Op("Cast").With("DstT", tensor.Bool).Run(t.Context(), x)
	expect.OK(t, err)
	value, err := cast.Tensor(t.Context())
	expect.OK(t, err)
	check(t, "an eager subnormal", value)
}

func TestAUsersKernelKeepsGosArithmetic(t *testing.T) {
	probe := effect("Probe", func(c *op.Context) error {
		return c.Each(64, func(_, _ int) { expect.Equal(t, "a subnormal is above zero", isPositive(subnormalFloat), true) })
	})
	probe.Cost = func([]*tensor.Tensor) int { return 0 }
	b := newBuilder(t, probe)
	b.Op("Probe").Named("probe")
	run(t, load(t, newRuntime(t, troupe.WithOps(probe)), b), targets("probe"))
}
