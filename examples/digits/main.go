// Digits classifies handwritten digits with a SavedModel that is split over three
// tasks, and says which task did what. Run it from the root of the repository.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	side    = 8  // an image is 8 by 8 pixels,
	darkest = 16 // each from 0 to 16
	classes = 10
)

func main() {
	if err := run(context.Background(), "testdata", os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, w io.Writer) error {
	data, err := os.ReadFile(filepath.Join(dir, "digits_sample.npz"))
	if err != nil {
		return err
	}
	sample, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}

	model, err := troupe.Load(ctx, filepath.Join(dir, "digits"),
		troupe.WithLocalCluster(map[string]int{"worker": 3}), troupe.WithPlacement(compile.Scatter(1)))
	if err != nil {
		return err
	}
	defer model.Close()
	step := troupe.Step{Signature: "serving_default", Feeds: troupe.Tensors{"image": sample["image"]}}
	out, err := model.Run(ctx, step)
	if err != nil {
		return err
	}
	printDigits(w, tensor.MustData[float32](sample["image"]), tensor.MustData[float32](out["scores"]), sample["label"])

	program, err := model.Compile(ctx, step)
	if err != nil {
		return err
	}
	for _, part := range program.Parts {
		printWork(w, part)
	}
	return nil
}

func printDigits(w io.Writer, pixels, scores []float32, labels *tensor.Tensor) {
	const shades = " .+#"
	images := slices.Collect(slices.Chunk(pixels, side*side))
	for row := range side {
		line := []byte("       ")
		for _, image := range images {
			for _, pixel := range image[row*side : (row+1)*side] {
				line = append(line, shades[int(pixel)*len(shades)/(darkest+1)])
			}
		}
		fmt.Fprintln(w, strings.TrimRight(string(line), " "))
	}
	var predicted, written string
	for i, row := range slices.Collect(slices.Chunk(scores, classes)) {
		predicted += fmt.Sprintf("%*d", side, slices.Index(row, slices.Max(row)))
		written += fmt.Sprintf("%*d", side, labels.At(i))
	}
	fmt.Fprintf(w, "read as%s\nwritten%s\n", predicted[3:], written[3:])
}

func printWork(w io.Writer, part compile.Part) {
	counts := map[string]int{}
	var computed []string
	for _, node := range part.Graph.GetNode() {
		counts[node.GetOp()]++
		if slices.Contains([]string{"Mul", "MatMul", "_FusedMatMul", "BiasAdd", "AddV2", "Relu", "Softmax"}, node.GetOp()) {
			computed = append(computed, strings.TrimPrefix(node.GetOp(), "_"))
		}
	}
	fmt.Fprintf(w, "\n%v\n  held %d of the variables, made %d receives and %d sends, and computed %s\n",
		part.Device.Task(), counts["VarHandleOp"], counts["_Recv"], counts["_Send"], strings.Join(computed, ", "))
}
