// Command device adds a type of device, and an optimizer plug-in for it. The device
// stands for an accelerator that can multiply and add in one step, and the plug-in
// rewrites graphs to use that.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/optimize"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// mulAdd has no Kernel, so no CPU can run it.
var mulAdd = op.Op{Signature: "MulAdd(a: float32, b: float32, c: float32) -> (y: float32)", Shape: op.SameShape}

var accelerator = op.DeviceType{
	Name: "FMA",
	Kernels: map[string]func(*op.Node) (op.Kernel, error){
		"Mul":    elementwise(func(x []float64) float64 { return x[0] * x[1] }),
		"AddV2":  elementwise(func(x []float64) float64 { return x[0] + x[1] }),
		"MulAdd": elementwise(func(x []float64) float64 { return math.FMA(x[0], x[1], x[2]) }),
	},
}

// elementwise makes a kernel for float32 tensors of one shape.
func elementwise(f func([]float64) float64) func(*op.Node) (op.Kernel, error) {
	kernel := func(c *op.Context) error {
		shape := c.Inputs[0].Shape()
		for _, input := range c.Inputs {
			if input.DType() != tensor.Float32 || !input.Shape().Equal(shape) {
				return errs.Invalid("every input must be float32%v, but one is %v%v", shape, input.DType(), input.Shape())
			}
		}
		y, x := op.Output[float32](c, 0, shape), make([]float64, len(c.Inputs))
		for i := range y {
			for j, input := range c.Inputs {
				x[j] = float64(tensor.MustData[float32](input)[i])
			}
			y[i] = float32(f(x))
		}
		return nil
	}
	return func(*op.Node) (op.Kernel, error) { return kernel, nil }
}

// fuser turns AddV2(Mul(a, b), c) into MulAdd(a, b, c). The Mul goes if nothing else needs it.
var fuser = optimize.Plugin{
	DeviceType: accelerator.Name,
	Optimize: func(_ context.Context, _ any, item *optimize.Item) (*graph.Graph, error) {
		for _, sum := range item.Graph.Nodes() {
			if on, _ := device.Parse(sum.Device); sum.Op != "AddV2" || on.Type() != accelerator.Name {
				continue
			}
			if product := sum.Inputs[0].Node; product.Op == "Mul" && product.Device == sum.Device {
				err := item.Graph.Replace(sum, "MulAdd", nil, product.Inputs[0], product.Inputs[1], sum.Inputs[1])
				if err != nil {
					return nil, err
				}
				sum.After(product.Controls...)
			}
		}
		return item.Graph, nil
	},
}

// model is y = sqrt(x*x + x), all of which asks for the accelerator.
func model() (*tfpb.GraphDef, error) {
	const on = "/device:FMA:0"
	b := graph.NewBuilder(graph.NewRegistry())
	x := b.Placeholder("x", tensor.Float32)
	b.Op("Sqrt", b.Op("AddV2", b.Op("Mul", x, x).On(on), x).On(on)).On(on).Named("y")
	return b.Graph()
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	rt, err := troupe.New(ctx, troupe.WithOps(mulAdd), troupe.WithDeviceType(accelerator), troupe.WithPlugins(fuser))
	if err != nil {
		return err
	}
	defer rt.Close()
	def, err := model()
	if err != nil {
		return err
	}
	// The accelerator has no Sqrt, so soft placement leaves that to the CPU.
	m, err := rt.LoadGraph(ctx, def, troupe.WithSoftPlacement())
	if err != nil {
		return err
	}
	step := troupe.Step{Feeds: troupe.Tensors{"x": tensor.Of([]float32{0, 0.125, 0.5625})}, Fetches: []string{"y"}}
	program, err := m.Compile(ctx, step)
	if err != nil {
		return err
	}
	for _, part := range program.Parts {
		fmt.Fprint(out, part.Device.Type(), " runs")
		for _, n := range part.Graph.GetNode() {
			fmt.Fprint(out, " ", n.GetOp())
		}
		fmt.Fprintln(out)
	}
	results, err := m.Run(ctx, step)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "y =", tensor.MustData[float32](results["y"]))
	return err
}
