package draw

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

// DefaultBoxes is about as many boxes as one picture can show well.
const DefaultBoxes = 60

// DOT draws the layout in Graphviz's language: a colour for each device, and a heavy
// arrow for each Send and Recv. If there are more nodes than maxBoxes, those of a
// device whose names begin alike share a box.
func (l *Layout) DOT(maxBoxes int) []byte {
	p, out := l.picture(maxBoxes), &bytes.Buffer{}
	out.WriteString("digraph {\n" +
		"  graph [fontname=Helvetica fontsize=12 labeljust=l nodesep=0.25 ranksep=0.3 newrank=true]\n" +
		"  node [fontname=Helvetica fontsize=10 shape=box style=\"rounded,filled\" height=0.3]\n" +
		"  edge [fontname=Helvetica fontsize=10 color=gray40 arrowsize=0.7]\n")
	for i, d := range l.Devices {
		fmt.Fprintf(out, "  subgraph cluster_%d {\n    graph [label=%s style=\"rounded,filled\" color=%s fillcolor=%s]\n",
			i, label(d.Name, fmt.Sprintf("%d nodes, %v of weights", d.Nodes, d.Weights)), shade(i, dark), shade(i, faint))
		for id, b := range p.boxes {
			if b.device == i {
				fmt.Fprintf(out, "    n%d [label=%s color=%s fillcolor=%s]\n", id, p.caption(b), shade(i, dark), shade(i, light))
			}
		}
		out.WriteString("  }\n")
	}
	for _, a := range p.arrows {
		fmt.Fprintf(out, "  n%d -> n%d%s\n", a.from, a.to, p.style(a))
	}
	out.WriteString("}\n")
	return out.Bytes()
}

// SVG is [Layout.DOT], laid out by Graphviz's dot program.
func (l *Layout) SVG(ctx context.Context, maxBoxes int) ([]byte, error) {
	var stderr strings.Builder
	dot := exec.CommandContext(ctx, "dot", "-Tsvg")
	dot.Stdin, dot.Stderr = bytes.NewReader(l.DOT(maxBoxes)), &stderr
	svg, err := dot.Output()
	switch {
	case ctx.Err() != nil:
		return nil, errs.From(ctx.Err())
	case errors.Is(err, exec.ErrNotFound):
		return nil, errs.New(codes.FailedPrecondition, "an SVG needs the dot program, which is not on the PATH: install Graphviz, or ask for DOT instead")
	case err != nil:
		return nil, errs.New(codes.Internal, "the dot program failed: %w: %q", err, stderr.String())
	}
	return svg, nil
}

// The saturations and values of a device's colours.
const dark, light, faint = "0.85 0.60", "0.28 0.98", "0.05 1.00"

// shade steps round the hues by the golden angle, which keeps any number of devices apart.
func shade(device int, tone string) string {
	return fmt.Sprintf(`"0.%03d %s"`, (580+device*382)%1000, tone)
}

func (p *picture) caption(b *box) string {
	if len(b.nodes) > 1 {
		var weights Size
		for _, n := range b.nodes {
			if spec, ok := p.properties.Weights(n); ok && spec.DType.IsPlain() {
				weights = weights.Plus(sizeOf(spec))
			}
		}
		detail := fmt.Sprintf("%d nodes", len(b.nodes))
		if weights.Bytes > 0 {
			detail += fmt.Sprintf(", %v", weights)
		}
		return label(shorten(b.prefix)+"*", detail)
	}
	n, detail := b.nodes[0], b.nodes[0].Op
	if spec, ok := p.properties.Weights(n); ok {
		detail += " " + spec.String()
	} else if len(n.OutputTypes) > 0 {
		detail += " " + p.spec(n.Out(0)).String()
	}
	return label(shorten(n.Name), detail)
}

// shorten drops outer scopes from a long name.
func shorten(name string) string {
	const maxLength = 24
	rest := name
	for len(rest) > maxLength {
		_, inner, ok := strings.Cut(rest, "/")
		if !ok || inner == "" {
			break
		}
		rest = inner
	}
	if rest != name {
		return "…/" + rest
	}
	return name
}

func (p *picture) style(a *arrow) string {
	colour := shade(p.boxes[a.from].device, dark)
	switch tensors, size := Tensors(a.cuts); {
	case len(tensors) > 0:
		what := fmt.Sprintf("%d tensors", len(tensors))
		if len(tensors) == 1 {
			what = tensors[0].Spec.String()
		}
		return fmt.Sprintf(" [label=%s color=%s fontcolor=%[2]s penwidth=3]", label(" "+what, size.String()), colour)
	case len(a.cuts) > 0:
		return fmt.Sprintf(" [style=dashed color=%s penwidth=1.5]", colour)
	case !a.data:
		return " [style=dotted]"
	}
	return ""
}

// escaper undoes what Graphviz reads into a label: quotes, escapes such as \N, and entities.
var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// label returns lines as a DOT string. One that isn't all printable is shown as Go would quote it.
func label(lines ...string) string {
	const maxLength = 200 // Graphviz refuses very long strings.
	for i, line := range lines {
		if len(line) > maxLength {
			line = strings.ToValidUTF8(line[:maxLength], "") + "…"
		}
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) {
			line = strconv.Quote(line)
		}
		lines[i] = escaper.Replace(line)
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
