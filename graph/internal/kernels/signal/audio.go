package signal

import (
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

func audioOps() []op.Op {
	return []op.Op{{
		Signature: "AudioSpectrogram(input: float32) -> (spectrogram: float32) {window_size: int, stride: int, magnitude_squared: bool = false}",
		Shape: func(in *op.Inference) error {
			f, err := readFraming(in.Node)
			if err != nil {
				return err
			}
			audio, err := in.InputOfRank(0, 2)
			in.Outputs[0].Shape = tensor.Ranked(audio.Dim(1), f.frames(audio.Dim(0)), f.bins())
			return err
		},
		Kernel: spectrogram, Cost: kernelutil.PerElement(50), NodeCost: spectrogramCost,
	}, {
		Signature: "Mfcc(spectrogram: float32, sample_rate: int32) -> (output: float32) {upper_frequency_limit: float = 4000, " +
			"lower_frequency_limit: float = 20, filterbank_channel_count: int = 40, dct_coefficient_count: int = 13}",
		Shape: func(in *op.Inference) error {
			power, err := in.InputOfRank(0, 3)
			in.Outputs[0].Shape = tensor.Ranked(power.Dim(0), power.Dim(1), max(in.Int("dct_coefficient_count"), tensor.Unknown))
			return err
		},
		Kernel: mfcc, Cost: kernelutil.PerElement(10), NodeCost: mfccCost,
	}}
}

// framing is how a sound is cut into frames, each padded to a power of two.
type framing struct{ window, stride, padded int }

func readFraming(n *op.Node) (framing, error) {
	window, stride := n.Int("window_size"), n.Int("stride")
	if window < 2 || window > maxLength || stride < 1 {
		return framing{}, errs.Invalid("window_size must be from 2 to %d and stride at least 1, but they are %d and %d", maxLength, window, stride)
	}
	return framing{window, stride, 1 << bits.Len(uint(window-1))}, nil
}

func (f framing) bins() int { return f.padded/2 + 1 }

func (f framing) frames(samples int) int {
	if samples < f.window {
		return min(samples, 0) // That keeps Unknown.
	}
	return 1 + (samples-f.window)/f.stride
}

func spectrogramCost(n *op.Node) kernelutil.CostFunc {
	f, err := readFraming(n)
	if err != nil {
		return nil
	}
	return func(inputs []*tensor.Tensor) int {
		if shape := inputs[0].Shape(); len(shape) == 2 {
			return f.frames(shape[0]) * shape[1] * transformCost(f.padded)
		}
		return 0
	}
}

func spectrogram(n *op.Node) (op.Kernel, error) {
	f, err := readFraming(n)
	squared, plans := n.Bool("magnitude_squared"), new(plans[float64])
	var window table
	hann := func(i int) float64 { return 0.5 - 0.5*math.Cos(2*math.Pi*float64(i)/float64(f.window)) }
	return func(c *op.Context) error {
		shape, audio := c.Inputs[0].Shape(), tensor.MustData[float32](c.Inputs[0])
		if len(shape) != 2 {
			return errs.Invalid("the input must have shape [samples, channels], but has %v", shape)
		}
		channels, frames := shape[1], f.frames(shape[0])
		output := op.Output[float32](c, 0, tensor.Shape{channels, frames, f.bins()})
		if len(output) == 0 {
			return nil
		}
		weights := window.get(c, f.window, hann)
		k, bins := newKind[float64](f.padded, channels*frames, true, false), f.bins()
		return plans.each(c, k, 1, channels*frames, func(p *plan[float64], _, first, width int) {
			if p.bins == nil {
				p.frames, p.bins = op.Scratch[float64](c, k.width*f.padded), op.Scratch[float64](c, k.width*2*bins)
			}
			for j := range width {
				line, samples := first+j, p.frames[j*f.padded:]
				frame := audio[line%frames*f.stride*channels+line/frames:]
				for from, to := range c.Chunks(f.window, 1) {
					for i := from; i < to; i++ {
						samples[i] = float64(frame[i*channels]) * weights[i]
					}
				}
			}
			p.transform(c, p.bins, layout{2 * bins, 2}, p.frames, layout{f.padded, 1}, width)
			magnitudes(c, output[first*bins:][:width*bins], p.bins, squared)
		})
	}, err
}

// magnitudes takes a real and an imaginary part for each output.
func magnitudes(c *op.Context, out []float32, parts []float64, squared bool) {
	for first, end := range c.Chunks(len(out), 2) {
		for i := first; i < end; i++ {
			if out[i] = float32(parts[2*i]*parts[2*i] + parts[2*i+1]*parts[2*i+1]); !squared {
				out[i] = float32(math.Sqrt(float64(out[i])))
			}
		}
	}
}

// visitCost is about how many nanoseconds it takes to visit a bin.
const visitCost = 4

// table is a node's constants. The first call to need them computes them, within its budget.
type table struct{ values atomic.Pointer[[]float64] }

func (t *table) get(c *op.Context, size int, entry func(i int) float64) []float64 {
	if kept := t.values.Load(); kept != nil {
		return *kept
	}
	values := op.Scratch[float64](c, size)
	for first, end := range c.Chunks(size, rootCost) {
		for i := first; i < end; i++ {
			values[i] = entry(i)
		}
	}
	t.values.Store(&values)
	return values
}

// maxBands bounds the table of cosines.
const maxBands = 1 << 12

// cepstrum turns a power spectrum into mel-frequency cepstral coefficients.
type cepstrum struct {
	lowest, highest     float64 // in hertz
	bands, coefficients int
	cosines             table // a row for each coefficient
}

func readCepstrum(n *op.Node) (*cepstrum, error) {
	m := &cepstrum{
		lowest: float64(n.Float("lower_frequency_limit")), highest: float64(n.Float("upper_frequency_limit")),
		bands: n.Int("filterbank_channel_count"), coefficients: n.Int("dct_coefficient_count"),
	}
	if !(0 <= m.lowest && m.lowest < m.highest) {
		return nil, errs.Invalid("lower_frequency_limit must be at least 0 and below upper_frequency_limit, but they are %v and %v", m.lowest, m.highest)
	}
	if m.coefficients < 1 || m.coefficients > m.bands || m.bands > maxBands {
		return nil, errs.Invalid("dct_coefficient_count must be from 1 to filterbank_channel_count, which must be at most %d, but they are %d and %d",
			maxBands, m.coefficients, m.bands)
	}
	return m, nil
}

func (m *cepstrum) cosine(i int) float64 {
	k, band, bands := float64(i/m.bands), float64(i%m.bands), float64(m.bands)
	return math.Sqrt(2/bands) * math.Cos(k*math.Pi/bands*(band+0.5))
}

func mel(hertz float64) float64 { return 1127 * math.Log1p(hertz/700) }

// share is a bin between the peaks of two triangular bands, and how far it is towards the upper.
// Bands are numbered from 1, so that the limits have numbers too.
type share struct {
	bin, lower int
	fraction   float64
}

// shares places the bins that are within the limits, if the spectrum reaches the upper one.
func (m *cepstrum) shares(c *op.Context, bins, rate int) (shares []share, ok bool) {
	binWidth, spacing := 0.5*float64(rate)/float64(bins-1), (mel(m.highest)-mel(m.lowest))/float64(m.bands+1)
	if m.highest/binWidth >= float64(bins) {
		return nil, false
	}
	first, last := int(1.5+m.lowest/binWidth), int(m.highest/binWidth)
	shares = op.Scratch[share](c, max(last-first+1, 0))[:0]
	for bin := first; bin <= last; bin++ {
		c.Poll()
		place := (mel(float64(bin)*binWidth) - mel(m.lowest)) / spacing
		lower := min(int(place), m.bands)
		shares = append(shares, share{bin, lower, place - float64(lower)})
	}
	return shares, true
}

// compute takes room for the bands and the two limits.
func (m *cepstrum) compute(c *op.Context, out, power []float32, shares []share, cosines, room []float64) {
	const quietest = 1e-12
	clear(room)
	for first, end := range c.Chunks(len(shares), visitCost) {
		for _, s := range shares[first:end] {
			magnitude := math.Sqrt(float64(power[s.bin]))
			room[s.lower] += magnitude * (1 - s.fraction)
			room[s.lower+1] += magnitude * s.fraction
		}
	}
	bands := room[1 : m.bands+1]
	for i, energy := range bands {
		bands[i] = math.Log(max(energy, quietest))
	}
	for k := range m.coefficients {
		c.Poll()
		sum := 0.0
		for i, cosine := range cosines[k*m.bands:][:m.bands] {
			sum += cosine * bands[i]
		}
		out[k] = float32(sum)
	}
}

func mfccCost(n *op.Node) kernelutil.CostFunc {
	m, err := readCepstrum(n)
	if err != nil {
		return nil
	}
	return func(inputs []*tensor.Tensor) int {
		if shape := inputs[0].Shape(); len(shape) == 3 {
			return shape[0] * shape[1] * (visitCost*shape[2] + m.bands*(rootCost+m.coefficients))
		}
		return 0
	}
}

func mfcc(n *op.Node) (op.Kernel, error) {
	m, err := readCepstrum(n)
	return func(c *op.Context) error {
		shape, power := c.Inputs[0].Shape(), tensor.MustData[float32](c.Inputs[0])
		if len(shape) != 3 {
			return errs.Invalid("the spectrogram must have shape [channels, frames, bins], but has %v", shape)
		}
		rate, err := kernelutil.Int(c.Inputs[1], "sample_rate")
		if err != nil {
			return err
		}
		output, bins := op.Output[float32](c, 0, tensor.Shape{shape[0], shape[1], m.coefficients}), shape[2]
		if len(output) == 0 {
			return nil
		}
		if bins < 2 || rate <= 0 {
			return errs.Invalid("there must be at least 2 bins and a positive sample_rate, but there are %d and %d", bins, rate)
		}
		shares, ok := m.shares(c, bins, rate)
		if !ok { // TensorFlow gives zeros, and no error.
			return c.Parallel(len(output), 1, func(first, end int) { clear(output[first:end]) })
		}
		cosines := m.cosines.get(c, m.coefficients*m.bands, m.cosine)
		return c.Parallel(shape[0]*shape[1], 4*bins+len(cosines), func(first, end int) {
			room := make([]float64, m.bands+2)
			for frame := first; frame < end; frame++ {
				m.compute(c, output[frame*m.coefficients:], power[frame*bins:], shares, cosines, room)
			}
		})
	}, err
}
