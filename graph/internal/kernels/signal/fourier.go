package signal

import (
	"slices"
	"unsafe"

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
		return (&transformer[float32]{transform: t, dtype: n.OutputTypes[0]}).run, nil
	}
	return (&transformer[float64]{transform: t, dtype: n.OutputTypes[0]}).run, nil
}

// transformer is one node's transform, which goes an axis at a time.
type transformer[T kernelutil.Float] struct {
	transform
	dtype tensor.DType      // the output's
	plans [maxAxes]plans[T] // from the last axis back
}

func (t *transformer[T]) run(c *op.Context) error {
	signal, err := t.signalShape(c.Inputs)
	if err != nil {
		return err
	}
	spectrum := t.spectrumOf(signal)
	read, written := signal, spectrum
	if t.inverse {
		read, written = spectrum, signal
	}
	input, output := c.Inputs[0], c.NewOutput(0, t.dtype, written)
	if input.Size() == 0 || output.Size() == 0 {
		kernelutil.Clear(c, output.Bytes())
		return nil
	}
	if length := slices.Max(signal[len(signal)-t.axes:]); length > maxLength {
		return errs.New(codes.ResourceExhausted, "a transform of length %d is over the limit of %d", length, maxLength)
	}
	last := len(signal) - 1
	from, to := arrayOf[T](input), arrayOf[T](output)
	if !read[:last].Equal(input.Shape()[:last]) || t.axes > 1 && t.isReal && t.inverse {
		from = corner[T](c, input, read)
	}
	if t.isReal && t.inverse { // The real axis comes last, so the others are transformed in the copy.
		if err := t.alongOthers(c, from, spectrum); err != nil {
			return err
		}
		return t.alongLast(c, to, from, signal)
	}
	if err := t.alongLast(c, to, from, signal); err != nil {
		return err
	}
	return t.alongOthers(c, to, spectrum)
}

// array is a real or complex tensor, as lines along its last axis.
type array[T kernelutil.Float] struct {
	data []T
	layout
}

func arrayOf[T kernelutil.Float](t *tensor.Tensor) array[T] {
	step := t.DType().Size() / sizeOf[T]()
	return array[T]{unsafe.Slice((*T)(unsafe.Pointer(&t.Bytes()[0])), step*t.Size()), layout{step * t.Shape()[t.Rank()-1], step}}
}

// corner returns a copy of the first elements of a tensor along each axis.
func corner[T kernelutil.Float](c *op.Context, t *tensor.Tensor, shape tensor.Shape) array[T] {
	whole, part := arrayOf[T](t), arrayOf[T](c.Temp(t.DType(), shape))
	for line := range len(part.data) / part.line {
		start, stride := 0, whole.line
		for axis, rest := len(shape)-2, line; axis >= 0; axis-- {
			start, rest, stride = start+rest%shape[axis]*stride, rest/shape[axis], stride*t.Shape()[axis]
		}
		c.Poll()
		kernelutil.Copy(c, part.data[line*part.line:][:part.line], whole.data[start:][:part.line])
	}
	return part
}

func (t *transformer[T]) alongLast(c *op.Context, to, from array[T], signal tensor.Shape) error {
	length, count := signal[len(signal)-1], len(to.data)/to.line
	k := newKind[T](length, count, t.isReal, t.inverse)
	return t.plans[0].each(c, k, 1, count, func(p *plan[T], _, first, width int) {
		p.transform(c, to.data[first*to.line:], to.layout, from.data[first*from.line:], from.layout, width)
	})
}

// alongOthers transforms, in place, the axes before the last.
func (t *transformer[T]) alongOthers(c *op.Context, a array[T], shape tensor.Shape) error {
	for back := 1; back < t.axes; back++ {
		axis := len(shape) - 1 - back
		length, count := shape[axis], shape[axis+1:].Size()
		at := layout{line: 2, step: 2 * count}
		err := t.plans[back].each(c, newKind[T](length, count, false, t.inverse), shape[:axis].Size(), count, func(p *plan[T], set, first, width int) {
			data := a.data[set*length*at.step+first*at.line:]
			p.transform(c, data, at, data, at, width)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
