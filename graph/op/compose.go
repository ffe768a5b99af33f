package op

import "github.com/tensortroupe/troupe/graph/tensor"

// Then runs a kernel that has so many outputs on output 0 and some more inputs.
// Its first result takes the place of output 0, and the rest are dropped.
func (c *Context) Then(kernel Kernel, outputs int, more ...*tensor.Tensor) error {
	inputs, results := append([]*tensor.Tensor{c.outputs[0]}, more...), make([]*tensor.Tensor, outputs)
	if err := (&Context{Env: c.Env}).Call(kernel, inputs, results); err != nil {
		return err
	}
	c.outputs[0], results[0] = results[0], c.outputs[0]
	for _, dropped := range results {
		dropped.Release()
	}
	return nil
}
