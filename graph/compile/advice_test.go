package compile

import (
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAdviceFitsTheMissingOps(t *testing.T) {
	for name, words := range map[string]string{
		"XlaCallModule": "without XLA", "IteratorGetNext": "tf.data", "MapDataset": "tf.data", "EagerPyFunc": "Python",
		"Dequantize": "quantized", "FakeQuantWithMinMaxVars": "quantized", "BoostedTreesMakeQuantileSummaries": "register them",
	} {
		expect.Contains(t, adviceFor([]string{"Other", name}), words)
	}
	expect.Contains(t, adviceFor([]string{"QuantizeV2", "RangeDataset"}), "tf.data", "quantized")
}
