// Package vector holds element-wise functions, reductions and copies, in the widest instructions that the processor has.
//
// Each function is a formula in ./generate, from which come its assembly and its plain Go. README.md gives their errors.
// An element's result doesn't depend on its position, or on its neighbours.
package vector

import (
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
)

//go:generate go run ./generate

// path is the chosen instructions. A bad setting gives plain Go here, and an error from the first product.
var path, _ = simd.Chosen()

// Operand is a matrix in memory.
type Operand struct {
	Data unsafe.Pointer
	Row  int // bytes from a row to the next
	Step int // bytes from an element to the next: its size, or 0 if a row is one element repeated
}

// Args is one call: Z is set from X and, if the function has them, Y and W. Nothing checks its bounds.
// Only Copy and a function of several operands can take repeated elements, and then not in all of them.
type Args struct {
	Z, X, Y, W Operand
	Rows, Cols int

	continues int // is 1 if a reduction of columns must take in the totals that Z has
	declined  int // is not 0 once a routine has left some result to Go
}

// Function maps elements of some types to one of another.
type Function struct {
	Name       string
	In         []tensor.DType
	Out        tensor.DType
	Operations int // about how many an element takes, where adding float32s is 1

	routine  int
	declines bool
	swaps    bool             // X and Y, for the routine
	loop     func(Args) error // stands for the routine if it is set
	canFail  bool
}

// OperationsPerNanosecond turns a function's operations into a cost. It is on the slow side, as memory often is.
const OperationsPerNanosecond = 8

// MayOverwrite reports whether the result may be in an operand's memory.
func (f *Function) MayOverwrite() bool { return !f.declines }

// CanFail reports whether a call may return an error, as a division of integers does.
func (f *Function) CanFail() bool { return f.canFail || f.declines && f.Out == tensor.Int32 }

// Call applies the function to at least one element.
func (f *Function) Call(a *Args) error {
	if f.loop != nil {
		return f.loop(*a)
	}
	if f.swaps {
		run(path, f.routine, &Args{Z: a.Z, X: a.Y, Y: a.X, Rows: a.Rows, Cols: a.Cols})
		return nil
	}
	if path == simd.Go { // This is run, which Go doesn't inline, and a small tensor notices the call.
		runGo(f.routine, a)
	} else {
		runAssembly(path, f.routine, a)
	}
	if a.declined != 0 {
		a.declined = 0
		return f.complete(a)
	}
	return nil
}
