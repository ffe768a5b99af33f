package compile

import (
	"regexp"
	"slices"
	"strings"
)

// unsupported are the kinds of op that Troupe leaves out on purpose, and what to do instead.
var unsupported = []struct {
	ops    *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^_?Xla`), "Troupe doesn't run XLA's compiled programs, so export the model without XLA (for Keras, with the TensorFlow backend)"},
	{regexp.MustCompile(`Dataset|Iterator`), "tf.data is not supported, so export the model without its input pipeline, and feed it tensors"},
	{regexp.MustCompile(`(?i)quantiz|FakeQuant`), "quantized ops are not supported, so export the model as it was before quantization"},
	{regexp.MustCompile(`PyFunc`), "a graph's calls into Python can run only in the process that made it, so rewrite them with TensorFlow ops"},
}

// adviceFor says what to do about some missing ops.
func adviceFor(missing []string) string {
	var advice []string
	for _, kind := range unsupported {
		if slices.ContainsFunc(missing, kind.ops.MatchString) {
			advice = append(advice, kind.advice)
		}
	}
	if advice == nil {
		return "register them, or export the model without them"
	}
	return strings.Join(advice, "; ")
}
