package gemm

import (
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

// Epilogue is what is done to a float32 result as it is made. Each
// step rounds as an op of its own would, so fusing changes no bit. A nil one does nothing.
type Epilogue struct {
	Steps []Step      // before the sums leave the registers
	Rest  func(Block) // then, while a block is in the cache; may be nil. Several threads call it at once.
}

func (e *Epilogue) steps() []Step {
	if e == nil {
		return nil
	}
	return e.Steps
}

// Finish calls Rest for a block that has had the steps.
func (e *Epilogue) Finish(b Block) {
	if e != nil && e.Rest != nil && b.Rows > 0 {
		e.Rest(b)
	}
}

// Step is one part of an epilogue. The assembly knows its layout.
type Step struct {
	Action Action
	Data   []float32 // what to add or multiply by
	Whole  bool      // Data is laid out as the result is; otherwise it is one row
	Limit  float32
}

// Action is what a step does. All let NaN through.
type Action int

// The actions.
const (
	Add Action = iota
	Scale
	Rectify // raises to 0
	Cap     // lowers to the step's Limit
)

// Kernel is a kernel that can take an epilogue. It reads only the first two inputs. Unless plan is nil,
// it calls it once it has an output whose last axis is the columns, and applies what that returns.
type Kernel func(c *op.Context, plan Planner) error

// Planner returns the epilogue for an output.
type Planner func(c *op.Context, output *tensor.Tensor) *Epilogue

// For calls p, which may be nil.
func (p Planner) For(c *op.Context, output *tensor.Tensor) *Epilogue {
	if p == nil || output.Size() == 0 {
		return nil
	}
	return p(c, output)
}

// Plain returns k as a kernel with no epilogue.
func (k Kernel) Plain() op.Kernel { return func(c *op.Context) error { return k(c, nil) } }

// check panics unless the operands reach the end of a result and of its rows, since assembly won't.
func (e *Epilogue) check(end, cols int) {
	for i := range e.steps() {
		switch s := &e.Steps[i]; {
		case s.Action > Scale:
		case s.Whole:
			_ = s.Data[end-1]
		default:
			_ = s.Data[cols-1]
		}
	}
}

// FinishRows applies all of an epilogue, in plain Go, to rows first to end-1 of a result that has no gaps.
func FinishRows[T any](e *Epilogue, result []T, cols, first, end int) {
	o := output[T]{c: result[first*cols:], cRow: cols, rows: end - first, cols: cols, steps: e.steps(), offset: first * cols}
	o.finishGo()
	e.Finish(Block{first, end - first, 0, cols})
}

// output is the rows of a result that one call of a routine writes.
type output[T any] struct {
	c           []T
	cRow        int
	rows, cols  int
	steps       []Step
	offset, col int // of c, in the whole result and in its row
}

func (o *output[T]) finishGo() {
	if len(o.steps) == 0 {
		return
	}
	c := *any(&o.c).(*[]float32)
	for i := range o.rows {
		for _, s := range o.steps {
			start := o.col
			if s.Whole {
				start = o.offset + i*o.cRow
			}
			s.apply(c[i*o.cRow:][:o.cols], start)
		}
	}
}

func (s *Step) apply(row []float32, start int) {
	switch s.Action {
	case Add:
		for j, value := range s.Data[start:][:len(row)] {
			row[j] += value
		}
	case Scale:
		for j, value := range s.Data[start:][:len(row)] {
			row[j] *= value
		}
	case Rectify:
		for j, value := range row {
			row[j] = max(value, 0)
		}
	case Cap:
		for j, value := range row {
			row[j] = min(value, s.Limit)
		}
	}
}
