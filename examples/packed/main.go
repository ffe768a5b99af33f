// Packed gives a function one handle that stands for a variable on each of three
// tasks. Each of the function's reads gets the variable on its own task.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer) error {
	tasks := []string{"/job:worker/task:0", "/job:worker/task:1", "/job:worker/task:2"}
	rt, err := troupe.New(ctx, troupe.WithLocalCluster(map[string]int{"worker": len(tasks)}))
	if err != nil {
		return err
	}
	defer rt.Close()

	b := graph.NewBuilder(graph.NewRegistry())
	counter := b.Arg("counter", tensor.Resource)
	var reads []graph.Value
	var handles []*troupe.Handle
	for i, task := range tasks {
		reads = append(reads, b.Op("ReadVariableOp", counter).With("dtype", tensor.Int32).On(task))
		variable, err := rt.NewVariable(ctx, tensor.Scalar(int32(10*(i+1))), task)
		if err != nil {
			return err
		}
		handles = append(handles, variable.Handle())
	}
	gather, err := b.Function("ReadEach", b.Op("Pack", reads...))
	if err != nil {
		return err
	}
	if err := rt.AddFunctions(gather); err != nil {
		return err
	}

	packed, err := rt.Pack(handles...)
	if err != nil {
		return err
	}
	counts, err := rt.Op("ReadEach").Run(ctx, packed)
	if err != nil {
		return err
	}
	result, err := counts.Tensor(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, "the tasks hold", result)
	return err
}
