package flow

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// checkOps stop a step whose values are wrong, or are there to show them. The
// host's streams and files are its own, so what is printed goes to the log.
func checkOps() []op.Op {
	return []op.Op{
		{Signature: "Assert(condition: bool, data: T...) -> () {T: list(type) >= 1, summarize: int = 3} stateful transient", Kernel: assert},
		// The compiler adds _Verify in checking mode, to compare a tensor with what was inferred of it.
		{Signature: "_Verify(input: T) -> () {of: string, shape: shape, entries: list(int) = []} stateful portable transient", Kernel: verify},
		{Signature: "EnsureShape(input: T) -> (output: T) {shape: shape}", Shape: ensuredFact, Kernel: ensureShape},
		{
			Signature: "Print(input: T, data: U...) -> (output: T) " +
				"{U: list(type) >= 0, message: string = '', first_n: int = -1, summarize: int = 3} stateful transient",
			Shape: forwardFacts, Kernel: printTensors,
		},
		{Signature: "PrintV2(input: string) -> () {output_stream: string = 'stderr', end: string = '\n'} stateful transient", Kernel: printString},
		identity("DebugIdentityV2(input: T) -> (output: T) {tfdbg_context_id: string = '', op_name: string = '', output_slot: int = -1, " +
			"tensor_debug_mode: int = -1, debug_urls: list(string) = [], circular_buffer_size: int = 1000, tfdbg_run_id: string = ''} stateful transient"),
	}
}

// maxSummarized bounds a failed assertion's message, which may have to cross the network.
const (
	maxSummarized      = 1000
	maxSummarizedBytes = 4 << 10 // of each string
)

func assert(n *op.Node) (op.Kernel, error) {
	limit := n.Int("summarize")
	if limit < 0 || limit > maxSummarized {
		limit = maxSummarized
	}
	return func(c *op.Context) error {
		holds, err := kernelutil.Scalar[bool](c.Inputs[0], "the condition")
		if holds || err != nil {
			return err
		}
		var summaries []string
		for _, data := range c.Inputs[1:] {
			summaries = append(summaries, summary(data, limit))
		}
		return errs.Invalid("assertion failed: %s", strings.Join(summaries, " "))
	}, nil
}

// summary shows the first elements of t. Strings are not quoted, as they are the words of the message.
func summary(t *tensor.Tensor, limit int) string {
	var words []string
	for i := range min(t.Size(), limit) {
		element := t.At(i)
		if text, ok := element.(string); ok && len(text) > maxSummarizedBytes {
			element = text[:maxSummarizedBytes] + "..."
		}
		words = append(words, fmt.Sprint(element))
	}
	if t.Size() > limit {
		words = append(words, "...")
	}
	return "[" + strings.Join(words, " ") + "]"
}

func ensureShape(n *op.Node) (op.Kernel, error) {
	want := n.Shape("shape")
	return func(c *op.Context) error {
		if got := c.Inputs[0].Shape(); !want.Admits(got) {
			return errs.Invalid("the input must have shape %v, but has %v", want, got)
		}
		return forward(c)
	}, nil
}

func ensuredFact(in *op.Inference) (err error) {
	in.Outputs[0] = in.Inputs[0]
	in.Outputs[0].Shape, err = in.Shape("shape").Merge(in.Inputs[0].Shape)
	return err
}

func verify(n *op.Node) (op.Kernel, error) {
	of, shape, entries := n.Str("of"), n.Shape("shape"), n.Ints("entries")
	agree := func(inferred, seen int) bool { return inferred == op.UnknownInt || inferred == seen }
	return func(c *op.Context) error {
		switch t := c.Inputs[0]; {
		case !shape.Admits(t.Shape()):
			return errs.New(codes.Internal, "%q was inferred to have shape %v, but has %v", of, shape, t.Shape())
		case len(entries) > 0 && !slices.EqualFunc(entries, op.FactOf(t).Ints, agree):
			return errs.New(codes.Internal, "%q was inferred to hold %v, but is %v", of, entries, t)
		}
		return nil
	}, nil
}
