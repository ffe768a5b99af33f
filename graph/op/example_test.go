package op_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleOp() {
	shout := op.Op{
		Signature: "Shout(text: string) -> (loud: string) {marks: int >= 0 = 1}",
		Shape:     op.SameShape,
		Kernel: func(n *op.Node) (op.Kernel, error) {
			marks := strings.Repeat("!", min(n.Int("marks"), 10))
			return func(c *op.Context) error {
				loud := op.Output[string](c, 0, c.Inputs[0].Shape())
				for i, text := range tensor.MustData[string](c.Inputs[0]) {
					loud[i] = strings.ToUpper(text) + marks
				}
				return nil
			}, nil
		},
	}

	ctx := context.Background()
	rt, err := troupe.New(ctx, troupe.WithOps(shout))
	if err != nil {
		panic(err)
	}
	defer rt.Close()
	text, err := rt.Put(ctx, tensor.Of([]string{"go", "stop"}), "")
	if err != nil {
		panic(err)
	}
	loud, err := rt.Op("Shout").With("marks", 2).Run(ctx, text)
	if err != nil {
		panic(err)
	}
	fmt.Println(loud.Tensor(ctx))
	// Output: string[2] ["GO!!" "STOP!!"] <nil>
}
