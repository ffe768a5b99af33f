// Train teaches an untrained SavedModel to read handwritten digits, and saves it
// as one that TensorFlow can load. Run it from the root of the repository:
//
//	go run ./examples/train trained
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
)

const (
	pixels    = 8 * 8
	classes   = 10
	epochs    = 40
	batchSize = 32
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: train DIR, where DIR is the folder to save the model to")
	}
	if err := run(context.Background(), "testdata", os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dataDir, saveDir string, w io.Writer) error {
	train, test, err := readDigits(filepath.Join(dataDir, "digits.npz"))
	if err != nil {
		return err
	}
	model, err := troupe.Load(ctx, filepath.Join(dataDir, "digits_untrained"))
	if err != nil {
		return err
	}
	defer model.Close()

	random := rand.New(rand.NewPCG(1, 2))
	for epoch := 1; epoch <= epochs; epoch++ {
		var loss float32
		for rows := range slices.Chunk(random.Perm(len(train.labels)), batchSize) {
			out, err := model.Call(ctx, "train", train.batch(rows))
			if err != nil {
				return err
			}
			loss += tensor.MustData[float32](out["loss"])[0] * float32(len(rows)) / float32(len(train.labels))
		}
		if epoch == 1 || epoch%10 == 0 {
			right, err := accuracy(ctx, model, test)
			if err != nil {
				return err
			}
			fmt.Fprintf(w, "epoch %2d: loss %.4f, and %.1f%% of the test images are right\n", epoch, loss, 100*right)
		}
	}

	if err := model.Save(ctx, saveDir); err != nil {
		return err
	}
	fmt.Fprintln(w, "saved to", saveDir)
	return nil
}

// digits are images, one after another, and what each shows.
type digits struct {
	images []float32
	labels []int32
}

func readDigits(path string) (train, test digits, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return train, test, err
	}
	arrays, err := npy.ReadArchive(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return train, test, err
	}
	part := func(name string) (d digits) {
		for _, pixel := range tensor.MustData[uint8](arrays[name+"_images"]) {
			d.images = append(d.images, float32(pixel))
		}
		d.labels = tensor.MustData[int32](arrays[name+"_labels"])
		return d
	}
	return part("train"), part("test"), nil
}

func (d digits) batch(rows []int) troupe.Tensors {
	var chosen digits
	for _, row := range rows {
		chosen.images = append(chosen.images, d.images[row*pixels:(row+1)*pixels]...)
		chosen.labels = append(chosen.labels, d.labels[row])
	}
	return troupe.Tensors{"image": tensor.Of(chosen.images, len(rows), pixels), "label": tensor.Of(chosen.labels)}
}

func accuracy(ctx context.Context, model *troupe.Model, d digits) (float64, error) {
	out, err := model.Call(ctx, "serving_default", troupe.Tensors{"image": tensor.Of(d.images, len(d.labels), pixels)})
	if err != nil {
		return 0, err
	}
	right := 0
	for i, scores := range slices.Collect(slices.Chunk(tensor.MustData[float32](out["scores"]), classes)) {
		if slices.Index(scores, slices.Max(scores)) == int(d.labels[i]) {
			right++
		}
	}
	return float64(right) / float64(len(d.labels)), nil
}
