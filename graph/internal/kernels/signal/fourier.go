package signal

import (
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	maxAxes = 3
	// maxLength bounds a plan, which takes some tens of bytes for each sample.
	maxLength = 1 << 26
)

func fourierOps() []op.Op {
	const (
		complexType = "Tcomplex: complex64|complex128 = complex64"
		bothTypes   = " {Treal: float32|float64 = float32, " + complexType + "}"
	)
	var ops []op.Op
	add := func(t transform, signature string) {
		ops = append(ops, op.Op{Signature: signature, Shape: t.shape, Kernel: t.kernel, Cost: t.cost})
	}
	for i, suffix := range [maxAxes]string{"", "2D", "3D"} {
		add(transform{axes: i + 1}, "FFT"+suffix+"(input: Tcomplex) -> (output: Tcomplex) {"+complexType+"}")
		add(transform{axes: i + 1, inverse: true}, "IFFT"+suffix+"(input: Tcomplex) -> (output: Tcomplex) {"+complexType+"}")
		add(transform{axes: i + 1, isReal: true}, "RFFT"+suffix+"(input: Treal, fft_length: int32) -> (output: Tcomplex)"+bothTypes)
		add(transform{axes: i + 1, isReal: true, inverse: true}, "IRFFT"+suffix+"(input: Tcomplex, fft_length: int32) -> (output: Treal)"+bothTypes)
	}
	return ops
}

// transform is a Fourier transform over the last few axes. The spectrum of a real
// signal is symmetric, so only about half of its last axis is stored.
type transform struct {
	axes            int
	isReal, inverse bool
}

// spectrumOf returns the shape of a signal's spectrum. Any size may be unknown.
func (t transform) spectrumOf(signal tensor.Shape) tensor.Shape {
	spectrum := slices.Clone(signal)
	if last := len(signal) - 1; t.isReal && signal[last] > 0 {
		spectrum[last] = signal[last]/2 + 1
	}
	return spectrum
}

func (t transform) checkRank(dims []int) error {
	if len(dims) < t.axes {
		return errs.Invalid("the input must have rank %d or more, but has shape %v", t.axes, tensor.Ranked(dims...))
	}
	return nil
}

func (t transform) shape(in *op.Inference) error {
	input := in.Inputs[0].Shape
	if !input.HasRank {
		return nil
	}
	if err := t.checkRank(input.Dims); err != nil || !t.isReal {
		in.Outputs[0].Shape = input
		return err
	}
	lengths, err := in.Inputs[1].AsShape().Merge(tensor.OfRank(t.axes))
	if err != nil {
		return err
	}
	dims := slices.Concat(input.Dims[:len(input.Dims)-t.axes], lengths.Dims)
	if !t.inverse {
		dims = t.spectrumOf(dims)
	}
	return kernelutil.SetShapes(in, tensor.Ranked(dims...))
}

// signalShape returns the shape of the signal, whether that is the input or the output.
func (t transform) signalShape(inputs []*tensor.Tensor) (tensor.Shape, error) {
	input := inputs[0].Shape()
	if err := t.checkRank(input); err != nil || !t.isReal {
		return input, err
	}
	if !inputs[1].Shape().Equal(tensor.Shape{t.axes}) {
		return nil, errs.Invalid("fft_length must have shape [%d], but has %v", t.axes, inputs[1].Shape())
	}
	signal := tensor.Shape(kernelutil.AppendInts(slices.Clone(input[:len(input)-t.axes]), inputs[1]))
	if err := signal.Check(); err != nil {
		return nil, err
	}
	needed := signal
	if t.inverse {
		needed = t.spectrumOf(signal)
	}
	for i, size := range input {
		if size != 0 && size < needed[i] {
			return nil, errs.Invalid("fft_length asks for an input of at least shape %v, but it has %v", needed, input)
		}
	}
	return signal, nil
}

func (t transform) cost(inputs []*tensor.Tensor) int {
	signal, err := t.signalShape(inputs)
	if err != nil || signal.Size() == 0 {
		return 0
	}
	cost := 0
	for _, length := range signal[len(signal)-t.axes:] {
		cost += signal.Size() / length * transformCost(length)
	}
	return cost
}

func (t transform) kernel(n *op.Node) (op.Kernel, error) {
	single := n.Type("Tcomplex") == tensor.Complex64
	if t.isReal && single != (n.Type("Treal") == tensor.Float32) {
		return nil, errs.Invalid("Treal and Tcomplex must have one precision, but are %v and %v", n.Type("Treal"), n.Type("Tcomplex"))
	}
	if single {
		return (&transformer[float32, complex64]{transform: t}).run, nil
	}
	return (&transformer[float64, complex128]{transform: t}).run, nil
}

// transformer is one node's transform. It computes in double precision, an axis at a time.
type transformer[R kernelutil.Float, C kernelutil.Complex] struct {
	transform
	plans [maxAxes]plans // from the last axis back
}

func (t *transformer[R, C]) run(c *op.Context) error {
	signal, err := t.signalShape(c.Inputs)
	if err != nil {
		return err
	}
	spectrum := t.spectrumOf(signal)
	dtype, shape := tensor.DTypeOf[C](), spectrum
	if t.isReal && t.inverse {
		dtype, shape = tensor.DTypeOf[R](), signal
	}
	input, output := c.Inputs[0], c.NewOutput(0, dtype, shape)
	if input.Size() == 0 || output.Size() == 0 {
		kernelutil.Clear(c, output.Bytes())
		return nil
	}
	if length := slices.Max(signal[len(signal)-t.axes:]); length > maxLength {
		return errs.New(codes.ResourceExhausted, "a transform of length %d is over the limit of %d", length, maxLength)
	}
	work, last := tensor.MustData[complex128](c.Temp(tensor.Complex128, spectrum)), len(signal)-1
	if t.isReal && !t.inverse {
		if err := t.fromReal(c, work, input, signal); err != nil {
			return err
		}
	} else {
		for i := range len(work) / spectrum[last] {
			convert(c, work[i*spectrum[last]:][:spectrum[last]], tensor.MustData[C](input)[lineStart(i, spectrum, input.Shape()):])
		}
	}
	for back := range t.axes {
		if back == 0 && t.isReal {
			continue
		}
		if err := t.along(c, &t.plans[back], work, spectrum[last-back], spectrum[last-back+1:].Size()); err != nil {
			return err
		}
	}
	if t.isReal && t.inverse {
		return t.toReal(c, tensor.MustData[R](output), work, signal[last])
	}
	convert(c, tensor.MustData[C](output), work)
	return nil
}

func convert[To, From kernelutil.Complex](c *op.Context, to []To, from []From) {
	for first, end := range c.Chunks(len(to), visitCost) {
		for i := first; i < end; i++ {
			to[i] = To(from[i])
		}
	}
}

func rescale[To, From kernelutil.Float](c *op.Context, to []To, from []From, scale float64) {
	for first, end := range c.Chunks(len(to), visitCost) {
		for i := first; i < end; i++ {
			to[i] = To(float64(from[i]) * scale)
		}
	}
}

// lineStart returns where a line along the last axis of a corner of a tensor starts in the whole.
func lineStart(line int, corner, whole tensor.Shape) int {
	start, stride := 0, 1
	for axis := len(whole) - 2; axis >= 0; axis-- {
		stride *= whole[axis+1]
		start, line = start+line%corner[axis]*stride, line/corner[axis]
	}
	return start
}

func (t *transformer[R, C]) fromReal(c *op.Context, work []complex128, input *tensor.Tensor, signal tensor.Shape) error {
	length := signal[len(signal)-1]
	bins := length/2 + 1
	return c.Parallel(len(work)/bins, transformCost(length), func(first, end int) {
		p := t.plans[0].get(c, length, true)
		defer t.plans[0].put(p)
		for line := first; line < end; line++ {
			rescale(c, p.samples, tensor.MustData[R](input)[lineStart(line, signal, input.Shape()):], 1)
			p.fromSamples(c, work[line*bins:][:bins])
		}
	})
}

func (t *transformer[R, C]) toReal(c *op.Context, output []R, work []complex128, length int) error {
	bins, scale := length/2+1, 1/float64(length)
	return c.Parallel(len(work)/bins, transformCost(length), func(first, end int) {
		p := t.plans[0].get(c, length, true)
		defer t.plans[0].put(p)
		for line := first; line < end; line++ {
			p.toSamples(c, work[line*bins:][:bins])
			rescale(c, output[line*length:][:length], p.samples, scale)
		}
	})
}

// along transforms, in place, the axis of this length and stride.
func (t transform) along(c *op.Context, plans *plans, work []complex128, length, stride int) error {
	sign, scale := 1.0, 1.0
	if t.inverse { // Between conjugates, a transform is its inverse.
		sign, scale = -1, 1/float64(length)
	}
	return c.Parallel(len(work)/length, 2*transformCost(length), func(first, end int) {
		p := plans.get(c, length, false)
		defer plans.put(p)
		for line := first; line < end; line++ {
			values := work[line/stride*stride*length+line%stride:]
			for from, to := range c.Chunks(length, visitCost) {
				for i := from; i < to; i++ {
					p.line[i] = complex(real(values[i*stride]), imag(values[i*stride])*sign)
				}
			}
			spectrum := p.forward(c, p.line)
			for from, to := range c.Chunks(length, visitCost) {
				for i := from; i < to; i++ {
					values[i*stride] = complex(real(spectrum[i])*scale, imag(spectrum[i])*scale*sign)
				}
			}
		}
	})
}
