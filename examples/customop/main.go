// Customop adds an op that is written in Go, and runs it in a graph and eagerly, on another task.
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
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// costPerElement is about how many nanoseconds a tanh takes.
const costPerElement = 20

// softClip squeezes numbers smoothly into the range from -limit to limit.
var softClip = op.Op{
	Signature: "SoftClip(x: float32) -> (y: float32) {limit: float = 1}",
	Shape:     op.SameShape,
	Cost:      func(inputs []*tensor.Tensor) int { return costPerElement * inputs[0].Size() },
	// This is called once for each node, and what it returns for each run of that node.
	Kernel: func(n *op.Node) (op.Kernel, error) {
		limit := float64(n.Float("limit"))
		if !(limit > 0) {
			return nil, errs.Invalid("limit must be positive, but is %v", limit)
		}
		return func(c *op.Context) error {
			x, y := tensor.MustData[float32](c.Inputs[0]), op.Output[float32](c, 0, c.Inputs[0].Shape())
			return c.Parallel(len(x), costPerElement, func(first, end int) { // It uses every core, and stops if the step does.
				for i := first; i < end; i++ {
					y[i] = float32(limit * math.Tanh(float64(x[i])/limit))
				}
			})
		}, nil
	},
}

// model is a GraphDef as TensorFlow would write it, if it had an op of this name.
const model = `
	node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
	node { name: "y" op: "SoftClip" input: "x" device: "/task:1" attr { key: "limit" value { f: 2 } } }`

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer) error {
	rt, err := troupe.New(ctx, troupe.WithOps(softClip), troupe.WithLocalCluster(map[string]int{"worker": 2}))
	if err != nil {
		return err
	}
	defer rt.Close()
	def, err := graph.Parse([]byte(model))
	if err != nil {
		return err
	}
	m, err := rt.LoadGraph(ctx, def)
	if err != nil {
		return err
	}
	x := tensor.From([][]float32{{-10, -1}, {0.1, 10}})
	out, err := m.Run(ctx, troupe.Step{Feeds: troupe.Tensors{"x": x}, Fetches: []string{"y"}})
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "in a graph: %.2f\n", out["y"])

	remote, err := rt.Put(ctx, x, "/job:worker/task:1")
	if err != nil {
		return err
	}
	clipped, err := rt.Op("SoftClip").Run(ctx, remote)
	if err != nil {
		return err
	}
	y, err := clipped.Tensor(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "eagerly:    %.2f\n", y)

	_, err = rt.Op("SoftClip").With("limit", -1.0).Run(ctx, remote)
	fmt.Fprintln(w, "misused:   ", err)
	return nil
}
