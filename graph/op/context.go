package op

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"sync/atomic"
	"unsafe"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// ErrAborted is what a kernel returns when it stops because its step has. The
// step's caller never sees it, but the cause of the abort.
var ErrAborted = errors.New("the step was aborted")

// Env is what a device provides to the kernels of one step. The runtime makes it.
type Env struct {
	Device        string // its full name
	Pool          *tensor.Pool
	Threads       Threads
	Files         Files
	Collectives   Collectives
	Resources     *Resources      // the client's state on this device
	Generators    *Resources      // if set, has the [RandomContainer], which is then not shared with the rest
	StepResources Resources       // state that ends with the step
	Random        func() uint64   // seeds the random ops that were given no seed; nil outside a task
	Log           *zerolog.Logger // takes what a graph prints; nil outside a task
	IsInitializer bool            // the step is the one that first made some state, so it may make that afresh after a loss
	SkipsPacking  bool            // kernels keep no packed copy of their weights
	Aborted       atomic.Bool
}

// Threads runs loops on several cores.
type Threads interface {
	// Threads returns the most threads that work on one loop.
	Threads() int
	// For calls body for each i below n. Calls that overlap have different
	// values of worker, all below Threads.
	For(n int, body func(worker, i int))
}

// Files are the files that a graph may use, by the paths that it gives for them.
// Any other gives PERMISSION_DENIED.
type Files interface {
	// Open opens a file to read.
	Open(path string) (fs.File, error)
	// Create makes a file that doesn't exist yet, and any folders above it. Its Close syncs it.
	Create(path string) (io.WriteCloser, error)
	// Rename moves a file, over any that has the new name, and syncs the move.
	Rename(from, to string) error
	// Link gives a file a second name, which must be new, and is synced with the next file in its folder. Some file systems can't.
	Link(from, to string) error
	// Lock makes an empty file and locks it, until unlock removes it or the process ends. It fails if another has the lock.
	Lock(path string) (unlock func(), err error)
	// Remove removes a file or an empty folder.
	Remove(path string) error
}

// Context is a kernel's view of one call.
//
// The kernel must not write to an input, and must not use one after it returns,
// except as an output. To hold one for longer, in a resource or inside a variant,
// it holds what [tensor.Tensor.Keep] returns. A kernel that may take more than
// a few milliseconds uses [Context.Parallel] or polls Aborted.
type Context struct {
	*Env
	Inputs []*tensor.Tensor

	outputs []*tensor.Tensor
	temps   []*tensor.Tensor
}

// kernelExit is the panic that ends a kernel whose allocation failed, or whose step was aborted.
type kernelExit struct{ error }

func (r kernelExit) Unwrap() error { return r.error }

// Call runs a kernel, and turns its panic into an error. The kernel fills outputs,
// which must be nil beforehand, and the caller becomes an owner of each.
func (c *Context) Call(kernel Kernel, inputs, outputs []*tensor.Tensor) (err error) {
	c.Inputs, c.outputs = inputs, outputs
	returned := false
	defer func() {
		if !returned { // Even a recover that finds nothing costs a tenth of a small kernel.
			err = panicked(recover())
		}
	}()
	err, returned = kernel(c), true
	for i, temp := range c.temps {
		temp.Release()
		c.temps[i] = nil
	}
	c.temps = c.temps[:0]
	return err
}

func panicked(value any) error {
	if exit, ok := value.(kernelExit); ok {
		return exit.error
	}
	return errs.New(codes.Internal, "the kernel panicked: %s", wording.Panic(value))
}

// Outputs returns how many outputs the kernel must set.
func (c *Context) Outputs() int { return len(c.outputs) }

// SetOutput makes t an output. It may be an input, a view or any other tensor.
func (c *Context) SetOutput(i int, t *tensor.Tensor) {
	t.Retain(1)
	c.outputs[i] = t
}

// NewOutput allocates an output. Its elements may be anything, so the kernel must
// set them all. If the shape is invalid or too large, the kernel ends there with
// that error, after its deferred calls.
func (c *Context) NewOutput(i int, dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	c.outputs[i] = c.allocate(dtype, shape)
	return c.outputs[i]
}

// Output is [Context.NewOutput] for a kernel that wants only the elements.
func Output[T tensor.Element](c *Context, i int, shape tensor.Shape) []T {
	return tensor.MustData[T](c.NewOutput(i, tensor.DTypeOf[T](), shape))
}

// OverwriteInput is [Context.NewOutput] for a kernel that can work in place. The
// output is the first of the candidates that has its type and shape and no other
// use, if there is one. The candidates must be among the inputs.
func (c *Context) OverwriteInput(i int, dtype tensor.DType, shape tensor.Shape, candidates ...*tensor.Tensor) *tensor.Tensor {
	for _, input := range candidates {
		if input.Exclusive() && input.DType() == dtype && input.Shape().Equal(shape) {
			c.SetOutput(i, input)
			return input
		}
	}
	return c.NewOutput(i, dtype, shape)
}

// Temp allocates as [Context.NewOutput] does, but the tensor is released when the
// kernel returns. It may still be made an output, or kept.
func (c *Context) Temp(dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	t := c.allocate(dtype, shape)
	c.temps = append(c.temps, t)
	return t
}

func (c *Context) allocate(dtype tensor.DType, shape tensor.Shape) *tensor.Tensor {
	t, err := c.Pool.Get(dtype, shape)
	if err != nil {
		panic(kernelExit{err})
	}
	return t
}

// Scratch returns n zero values for a kernel's own use, in memory that is checked against the budget
// first. If there is no room the kernel ends there with RESOURCE_EXHAUSTED, after its deferred calls.
// Unlike [Context.Temp] it takes any type, and the body of a parallel loop may call it.
func Scratch[T any](c *Context, n int) (scratch []T) {
	var element T
	c.take(n, int(unsafe.Sizeof(element)), func() { scratch = make([]T, n) })
	return scratch
}

// Reserve is the check of [Scratch] alone, for a kernel that is about to take memory for n items
// of a size in some other way: in a map or in strings, by appending, or within a library.
func (c *Context) Reserve(n, size int) { c.take(n, size, func() {}) }

func (c *Context) take(n, size int, allocate func()) {
	if err := c.Pool.Take(n, size, allocate); err != nil {
		panic(kernelExit{err})
	}
}

// ChunkCost is about the least work, in nanoseconds, that is worth another thread.
const ChunkCost = 1 << 15

// Parallel calls body on ranges that together cover 0 to n-1, on several threads
// if the work is worth it; cost is that of one item. The ranges don't depend on
// the number of threads, so neither does the result. If the step is aborted it
// skips the rest and returns [ErrAborted]. Body must not allocate through c.
func (c *Context) Parallel(n, cost int, body func(first, end int)) error {
	chunk := max(ChunkCost/max(cost, 1), 1)
	if n <= chunk {
		body(0, n)
		return nil
	}
	return c.Each((n+chunk-1)/chunk, func(_, i int) { body(i*chunk, min(i*chunk+chunk, n)) })
}

// Each is [Threads.For], but stops as [Context.Parallel] does.
func (c *Context) Each(n int, body func(worker, i int)) error {
	c.Threads.For(n, func(worker, i int) {
		if !c.Aborted.Load() {
			body(worker, i)
		}
	})
	if c.Aborted.Load() {
		return ErrAborted
	}
	return nil
}

// Poll ends the kernel there with [ErrAborted], after its deferred calls, if the step has
// been aborted. It takes about a nanosecond, and the body of a parallel loop may call it.
func (c *Context) Poll() {
	if c.Aborted.Load() {
		panic(kernelExit{ErrAborted})
	}
}

// Chunks yields, in order, ranges that together cover 0 to n-1, and calls [Context.Poll]
// before each. It is [Context.Parallel] for work that stays on one thread.
func (c *Context) Chunks(n, cost int) iter.Seq2[int, int] {
	return func(yield func(first, end int) bool) {
		chunk := max(ChunkCost/max(cost, 1), 1)
		for first := 0; first < n; first += chunk {
			if c.Poll(); !yield(first, min(first+chunk, n)) {
				return
			}
		}
	}
}
