package gemm

import "github.com/tensortroupe/troupe/graph/internal/simd"

// Stencil reduces a few shifted copies of a matrix to one. With a row for each pixel and
// a column for each channel, that is a depthwise convolution, a pool or a change of basis.
type Stencil struct {
	Path      simd.Path
	Reduction Reduction
	Cols      int
	In, Out   []float32
	InStride  int // between rows
	OutStride int
	Weights   []float32
	Epilogue  *Epilogue // Only its steps are applied.
}

// Reduction is how a stencil combines its taps.
type Reduction int

// The reductions.
const (
	ByColumn Reduction = iota // a sum in which each tap has a row of weights
	ByTap                     // a sum in which each tap has one weight
	Largest                   // of the taps that are not NaN, and the first weight
)

// Tap is where one copy starts in the input, and where its weights do. The assembly knows its layout.
type Tap struct{ Input, Weight int }

const stencilRows = 6

// Apply computes some rows of the output, from the one that starts at an offset.
func (s *Stencil) Apply(offset, rows int, taps []Tap) {
	s.check(offset, rows, taps)
	o := output[float32]{cRow: s.OutStride, cols: s.Cols, steps: s.Epilogue.steps()}
	for row := 0; row < rows; row += stencilRows {
		o.offset, o.rows = offset+row*s.OutStride, min(stencilRows, rows-row)
		if o.c = s.Out[o.offset:]; len(taps) == 0 {
			s.reduceGo(&o, nil, nil)
		} else {
			s.reduce(&o, s.In[row*s.InStride:], taps)
		}
	}
}

// check panics if a slice is too short, since assembly won't.
func (s *Stencil) check(offset, rows int, taps []Tap) {
	inputs, weights := s.In[min((rows-1)*s.InStride+s.Cols-1, len(s.In)):], s.Weights
	if s.Reduction == ByColumn {
		weights = weights[s.Cols-1:]
	}
	for _, t := range taps {
		_, _ = &inputs[t.Input], &weights[t.Weight]
	}
	end := offset + (rows-1)*s.OutStride + s.Cols
	_ = &s.Out[end-1]
	s.Epilogue.check(end, s.Cols)
}

func (s *Stencil) reduceGo(o *output[float32], in []float32, taps []Tap) {
	for i := range o.rows {
		out := o.c[i*o.cRow:][:o.cols]
		if clear(out); s.Reduction == Largest {
			for j := range out {
				out[j] = s.Weights[0]
			}
		}
		for _, t := range taps {
			s.Reduction.include(out, in[i*s.InStride+t.Input:], s.Weights[t.Weight:])
		}
	}
	o.finishGo()
}

func (r Reduction) include(out, in, weights []float32) {
	in = in[:len(out)]
	switch r {
	case ByColumn:
		for j, weight := range weights[:len(out)] {
			out[j] += in[j] * weight
		}
	case ByTap:
		for j, value := range in {
			out[j] += value * weights[0]
		}
	case Largest:
		for j, value := range in {
			if value > out[j] {
				out[j] = value
			}
		}
	}
}

// Route is the gradient of some rows of a [Largest] stencil, whose Out is here laid out as its In is.
// It adds each element of the gradient to Out, at the tap where that column is first at its largest.
func (s *Stencil) Route(gradient []float32, taps []Tap) {
	rows := len(gradient) / s.Cols
	for _, t := range taps {
		last := (rows-1)*s.InStride + s.Cols - 1
		_, _ = s.Out[t.Input:][last], s.In[t.Input:][last]
	}
	done := s.routeVectors(gradient, rows, taps)
	for row := 0; row < rows && done < s.Cols; row++ {
		in, sums := s.In[row*s.InStride:], s.Out[row*s.InStride:]
		for col := done; col < s.Cols; col++ {
			best := taps[0].Input + col
			for _, t := range taps[1:] {
				if in[t.Input+col] > in[best] {
					best = t.Input + col
				}
			}
			sums[best] += gradient[row*s.Cols+col]
		}
	}
}
