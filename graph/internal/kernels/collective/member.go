package collective

import (
	"cmp"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// role is one node's part in a collective.
type role struct {
	// what describes the collective, whether or not the inputs are valid.
	what func(*op.Context) string
	// run checks the inputs and sets the output. It runs once the group has
	// formed, so that a member whose input is bad fails the others at once.
	run                   func(*member) error
	needsSource, isSource bool
}

func ofInput(name string) func(*op.Context) string {
	return func(c *op.Context) string { return describe(name, c.Inputs[0].DType(), c.Inputs[0].Shape()) }
}

// maxTimeout, in seconds, keeps a timeout within what a Duration holds.
const maxTimeout = 1 << 30

func define(signature string, shape op.ShapeFunc, newRole func(*op.Node) (role, error)) op.Op {
	return op.Op{
		Signature: signature + common,
		Shape:     shape,
		Cost:      kernelutil.Blocking,
		Kernel: func(n *op.Node) (op.Kernel, error) {
			if !n.Type("T").IsPlain() {
				return nil, kernelutil.Unsupported("T", n.Type("T"))
			}
			r, err := newRole(n)
			if err != nil {
				return nil, err
			}
			fixed := op.Collective{
				GroupSize: n.Int("group_size"), GroupKey: n.Int("group_key"), InstanceKey: n.Int("instance_key"),
				NeedsSource: r.needsSource, IsSource: r.isSource,
			}
			if seconds := float64(n.Float("timeout_seconds")); seconds > 0 {
				fixed.Timeout = max(time.Duration(min(seconds, maxTimeout)*float64(time.Second)), 1)
			}
			first, _, keysAreInputs := n.InputRange("group_size")
			return func(c *op.Context) error {
				collective := fixed
				if keysAreInputs {
					if err := readKeys(&collective, c.Inputs[first:]); err != nil {
						return err
					}
				}
				collective.What = r.what(c)
				return runCollective(c, collective, r.run)
			}, nil
		},
	}
}

func readKeys(to *op.Collective, inputs []*tensor.Tensor) (err error) {
	if to.GroupSize, err = kernelutil.Int(inputs[0], "group_size"); err != nil {
		return err
	}
	if to.GroupKey, err = kernelutil.Int(inputs[1], "group_key"); err != nil {
		return err
	}
	to.InstanceKey, err = kernelutil.Int(inputs[2], "instance_key")
	return err
}

// member is one kernel's part in a collective that has formed.
type member struct {
	*op.Context
	group      op.Group
	rank, size int
	lent       []*tensor.Tensor
}

// runCollective joins a collective, runs this member's part, and leaves however that ends.
func runCollective(c *op.Context, collective op.Collective, run func(*member) error) (err error) {
	if collective.GroupSize < 1 {
		return errs.Invalid("group_size must be at least 1, but is %d", collective.GroupSize)
	}
	if c.Collectives == nil {
		return errs.New(codes.FailedPrecondition, "a collective can run only in a step on a device")
	}
	group, err := c.Collectives.Join(collective)
	if err != nil {
		return err
	}
	m := &member{Context: c, group: group, rank: group.Rank(), size: collective.GroupSize}
	defer func() {
		if value := recover(); value != nil {
			code := codes.Internal
			if cause, ok := value.(error); ok && errs.Code(cause) == codes.ResourceExhausted {
				code = codes.ResourceExhausted
			}
			_ = m.leave(errs.New(code, "%s failed on %s: %v", collective.What, c.Device, value))
			panic(value)
		}
		err = m.leave(err)
	}()
	return run(m)
}

func (m *member) leave(cause error) error {
	err := m.group.Leave(cause)
	if err != nil {
		for _, t := range m.lent {
			t.Retain(1) // A borrower may still be reading it, so it must never be recycled.
		}
	}
	return err
}

func (m *member) lend(to, tag int, t *tensor.Tensor) {
	m.lent = append(m.lent, t)
	m.group.Lend(to, tag, t)
}

// borrow calls use with a loan, once it has checked that it is as large as like and of its type.
func (m *member) borrow(from, tag int, like *tensor.Tensor, use func(*tensor.Tensor) error) error {
	var failure error
	err := m.group.Borrow(from, tag, func(t *tensor.Tensor) {
		if t.DType() != like.DType() || t.Size() != like.Size() {
			failure = errs.New(codes.Internal, "member %d sent %d elements of %v, but member %d expects %d of %v",
				from, t.Size(), t.DType(), m.rank, like.Size(), like.DType())
			return
		}
		failure = use(t)
	})
	return cmp.Or(err, failure)
}

// fetch copies a loan into out.
func (m *member) fetch(from, tag int, out *tensor.Tensor) error {
	return m.borrow(from, tag, out, func(t *tensor.Tensor) error { return m.copyAll(out, t) })
}

// mergeFrom sets out to the merger of own and a loan.
func (m *member) mergeFrom(r reduction, from, tag int, out, own *tensor.Tensor) error {
	return m.borrow(from, tag, out, func(t *tensor.Tensor) error { return r.merge(m.Context, out, own, t) })
}

func (m *member) copyAll(to, from *tensor.Tensor) error {
	const step = 1 << 20
	for first := 0; first < to.Size(); first += step {
		if m.Aborted.Load() {
			return op.ErrAborted
		}
		tensor.Copy(to, first, from, first, min(step, to.Size()-first))
	}
	return nil
}

// wrap returns the rank that is i places round the ring from rank 0.
func (m *member) wrap(i int) int { return (i%m.size + m.size) % m.size }

// chunks divides t as evenly as it can among the members, and returns a flat view
// of the chunks of ranks first to end-1.
func (m *member) chunks(t *tensor.Tensor, first, end int) *tensor.Tensor {
	start := func(rank int) int { return t.Size()/m.size*rank + min(rank, t.Size()%m.size) }
	return kernelutil.Part(t, start(first), start(end))
}

func (m *member) chunk(t *tensor.Tensor, rank int) *tensor.Tensor {
	rank = m.wrap(rank)
	return m.chunks(t, rank, rank+1)
}
