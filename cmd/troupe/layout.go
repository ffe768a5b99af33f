package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/draw"
)

func printLayout(w io.Writer, title string, layout *draw.Layout) {
	var weights, crossing draw.Size
	for _, d := range layout.Devices {
		weights = weights.Plus(d.Weights)
	}
	fmt.Fprintln(w, "placement of", title)
	for _, d := range layout.Devices {
		share := 100 * float64(d.Weights.Bytes) / float64(max(weights.Bytes, 1))
		fmt.Fprintf(w, "  %s\t%d nodes\t%v of weights\t%.1f%%\n", d.Name, d.Nodes, d.Weights, share)
	}
	var tensors []draw.Cut
	for _, cut := range layout.Cuts {
		if !cut.IsControl() {
			tensors, crossing = append(tensors, cut), crossing.Plus(cut.Size)
		}
	}
	fmt.Fprintf(w, "cut edges: %d with %v, and %d control edges\n", len(tensors), crossing, len(layout.Cuts)-len(tensors))
	for _, cut := range tensors {
		fmt.Fprintf(w, "  %s -> %s\t%v\t%v\t%s\n", brief(cut.From), brief(cut.To), cut.Spec, cut.Size, plain(cut.Name))
	}
}

// brief drops the parts of a device's name that seldom tell it from another.
var brief = strings.NewReplacer("/replica:0", "", "/device:CPU:0", "", "/device:", "/").Replace

func printPasses(w io.Writer, title string, trace []compile.PassTrace) {
	fmt.Fprintln(w, "passes of", title)
	for _, pass := range trace {
		var changes []string
		for _, name := range sortedKeys(pass.Added) {
			changes = append(changes, fmt.Sprintf("+%d %s", pass.Added[name], plain(name)))
		}
		for _, name := range sortedKeys(pass.Removed) {
			changes = append(changes, fmt.Sprintf("-%d %s", pass.Removed[name], plain(name)))
		}
		fmt.Fprintf(w, "  %s\t%.2f ms", plain(pass.Name), float64(pass.Duration)/float64(time.Millisecond))
		fmt.Fprintf(w, "\t%s\n", strings.Join(changes, ", "))
	}
}
