// Package op defines operations: their signatures, shape functions and kernels,
// and the registry in which a runtime finds them.
package op

import (
	"maps"
	"math"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// Op describes an operation to a [Registry].
type Op struct {
	// Signature names the op, its inputs and outputs, and then any attributes and flags:
	//
	//	MatMul(a: T, b: T) -> (product: T) {transpose_a: bool = false, transpose_b: bool = false}
	//	Pack(values: N * T) -> (output: T) {N: int >= 1, axis: int = 0}
	//	Assign(ref: &T, value: T) -> (output_ref: &T) {use_locking: bool = true}
	//	Print(data: U...) -> () {style: plain|'very loud' = plain, sizes: list(int) = [1, 2]} stateful
	//
	// An argument's type is a dtype or an attribute's name. "N * T" is N tensors of
	// type T, "U..." is a tensor for each type in the list U, and "&" marks a reference.
	// The attributes that arguments name need declaring only to limit them or give a default.
	//
	// An attribute is an int, float, bool, string, type, shape, tensor or func, a
	// list(...) of one of those, or a choice among dtypes or among strings.
	// A shape's default is "?" or sizes such as [-1, 3].
	//
	// TensorFlow's flags are stateful, commutative, aggregate, allows_uninitialized_input and
	// distributed_communication. An op is stateful if it has an effect, or if equal
	// inputs may give other outputs. Troupe adds three:
	//
	//   - portable: the op only passes tensors on or reads their shapes, so its kernel runs on any type of device.
	//   - transient: although stateful or given a reference, the op changes nothing that a later step can read.
	//   - random: the op's only state is a counter, which it has if its attribute seed or seed2 is not 0.
	Signature string

	// Shape infers the outputs' shapes. If it is nil they are unknown.
	Shape ShapeFunc

	// Kernel prepares to run one node. It reads the attributes, once, and refuses
	// any that it can't serve.
	Kernel func(*Node) (Kernel, error)

	// Cost estimates a call's work, in operations of about a nanosecond. It must not
	// depend on the processor, since it decides what is folded. Cheap nodes run
	// back to back on one thread, and costly ones side by side. If it is nil the
	// cost is [Unbounded].
	Cost func(inputs []*tensor.Tensor) int

	// NodeCost, if set, returns what stands for Cost in one node. It is for an op whose
	// work depends on its attributes, as a pool's does on its window. It may return nil.
	NodeCost func(*Node) func(inputs []*tensor.Tensor) int

	// Replay, if set, lets a loop run a stateless node of one output without calling its kernel.
	// It may return nil.
	Replay func(*Node) Replayer

	// Elementwise, if set, lets the optimizer fuse the op's float32 nodes with their neighbours.
	// The op must be stateless, have no attribute but its type T, and broadcast its inputs.
	Elementwise *Loop
}

// Replayer takes the tensors of a call that succeeded, and returns a function that computes the output again,
// with the kernel's bits, from the inputs' current contents. It returns nil if their shapes don't allow that.
type Replayer func(output *tensor.Tensor, inputs []*tensor.Tensor) func()

// Loop computes an element-wise op, with subnormals flushed to zero. It has either Unary or Binary.
// The result may share an operand's memory. Either operand of Binary may be one element, to be broadcast.
type Loop struct {
	Unary  func(y, x []float32)
	Binary func(z, x, y []float32)
}

// ChangesState reports whether a node with these attributes might change what a later step reads.
func (d *Def) ChangesState(attrs Attrs) bool {
	if d.random {
		return attrs.Int("seed") != 0 || attrs.Int("seed2") != 0
	}
	return !d.transient && (d.Proto.GetIsStateful() || slices.ContainsFunc(d.Proto.GetInputArg(), (*tfpb.OpDef_ArgDef).GetIsRef))
}

// CostFunc returns the function that estimates a call's work, or nil if the op has no Cost.
func (n *Node) CostFunc() func(inputs []*tensor.Tensor) int {
	if n.Def.Cost != nil && n.Def.NodeCost != nil {
		if cost := n.Def.NodeCost(n); cost != nil {
			return cost
		}
	}
	return n.Def.Cost
}

// Unbounded is the cost of a kernel that might block. It never runs on a caller's
// goroutine, so a call still ends, after a grace period, even if the kernel doesn't.
const Unbounded = math.MaxInt

// Kernel computes a node's outputs. It may be called by many steps at once.
type Kernel func(*Context) error

// Def is a registered op, or a function's signature. It must not be changed.
type Def struct {
	Op
	Proto *tfpb.OpDef

	portable, transient, random bool // the flags that an OpDef lacks

	deviceTypes []string // those that have a kernel of their own for it
	lacksCPU    bool     // set if only they do
}

// Registry is a set of ops. It is safe for concurrent use, and the zero value is empty.
type Registry struct {
	mu          sync.RWMutex
	defs        map[string]*Def // never changed, since clones share it
	deviceTypes []string
}

// Add registers all the ops, or none if one has a bad signature or a name in use.
func (r *Registry) Add(ops ...Op) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	added := make(map[string]*Def, len(ops))
	for _, o := range ops {
		def, err := parse(o)
		if err != nil {
			return err
		}
		name := def.Proto.GetName()
		if r.defs[name] != nil || added[name] != nil {
			return errs.New(codes.AlreadyExists, "op %q is already registered", name)
		}
		added[name] = def
	}
	r.put(added)
	return nil
}

// put adds definitions, or replaces those of their names.
func (r *Registry) put(defs map[string]*Def) {
	switch {
	case r.defs == nil:
		r.defs = defs
	case len(defs) > 0:
		r.defs = maps.Clone(r.defs)
		maps.Copy(r.defs, defs)
	}
}

// Find returns the op of this name, or nil.
func (r *Registry) Find(name string) *Def {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.defs[name]
}

// Names returns the name of every op, in order.
func (r *Registry) Names() []string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Sorted(maps.Keys(r.defs))
}

// Clone returns a registry with the same ops, which can be added to separately.
func (r *Registry) Clone() *Registry {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return &Registry{defs: r.defs, deviceTypes: r.deviceTypes}
}
