package gemm

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/vector"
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
// it calls it once it has an output, and applies what that returns.
type Kernel func(c *op.Context, plan Planner) error

// Planner returns the epilogue for an output, which is a matrix of so many columns.
type Planner func(c *op.Context, output *tensor.Tensor, cols int) *Epilogue

// For calls p, which may be nil.
func (p Planner) For(c *op.Context, output *tensor.Tensor, cols int) *Epilogue {
	if p == nil || output.Size() == 0 {
		return nil
	}
	return p(c, output, cols)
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

const floatSize = 4

var actions = [...]*vector.Function{
	Add: vector.Find("Add", tensor.Float32), Scale: vector.Find("Mul", tensor.Float32),
	Rectify: vector.Find("Relu", tensor.Float32), Cap: vector.Find("AtMost", tensor.Float32),
}

// FinishRows applies all of an epilogue to rows first to end-1 of a result that has no gaps.
func FinishRows[T any](e *Epilogue, result []T, cols, first, end int) {
	if e != nil && first < end {
		b := Block{first, end - first, 0, cols}
		e.check(end*cols, cols)
		applySteps(e.Steps, result[first*cols:], cols, first*cols, b)
		e.Finish(b)
	}
}

// applySteps is for a routine that can't do so in its registers. A block starts the sums, and is at an offset in the result.
func applySteps[T any](steps []Step, sums []T, stride, offset int, b Block) {
	for i := range steps {
		s, z := &steps[i], vector.Matrix(sums, stride, b.Rows, b.Cols)
		a := vector.Args{Z: z, X: z, Rows: b.Rows, Cols: b.Cols}
		switch {
		case s.Action > Scale:
			a.Y = vector.Operand{Data: unsafe.Pointer(&s.Limit)}
		case s.Whole:
			a.Y = vector.Matrix(s.Data[offset:], stride, b.Rows, b.Cols)
		default:
			a.Y = vector.Matrix(s.Data[b.Col:], 0, 1, b.Cols)
		}
		_ = actions[s.Action].Call(&a) // None can fail.
	}
}
