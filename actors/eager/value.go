package eager

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/tensortroupe/troupe/actors/internal/stream"
	"github.com/tensortroupe/troupe/actors/internal/wait"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
	"github.com/tensortroupe/troupe/messages/wire"
)

// compositeType is the type of the device that packed handles live on.
const compositeType = "COMPOSITE"

// site is a device, with its name spelled once.
type site struct {
	name device.Name
	text string
}

func siteOf(name device.Name) *site { return &site{name, name.String()} }

// value is the client's record of an eager tensor. If that is in this process the future
// holds it. Otherwise the future tells when it has been made, and may hold a small copy.
type value struct {
	stream.Future
	eager      *Client
	dtype      tensor.DType
	site       *site                   // nil for a tensor that was put on no device
	at         *remoteContext          // nil in this process
	shape      tensor.Shape            // of a remote one, once the future is settled
	whole      *wait.Promise[struct{}] // for a function's result, the outcome of the whole call
	components []*value                // of a packed handle

	// The dispatcher's.
	id      stream.ID
	mirrors []*value // copies on other tasks
}

func (e *Client) newValue(dtype tensor.DType, where *site, at *remoteContext) *value {
	v := &value{eager: e, dtype: dtype, site: where, at: at}
	v.Owner = v
	v.Acquire()
	return v
}

// Free is called when the last user has gone.
func (v *value) Free() {
	stream.Release(v.components)
	stream.Release(v.mirrors)
	if v.at != nil {
		v.eager.tell(freed{v})
	}
}

// home returns the value's device or, if it has none, the host's CPU.
func (v *value) home() *site {
	if v.site == nil {
		return v.eager.cpu
	}
	return v.site
}

func (v *value) wire(id stream.ID) *wire.Handle {
	return &wire.Handle{Op: id.Op, Output: id.Output, Device: v.home().text, Dtype: tfpb.DataType(v.dtype)}
}

// Handle is a tensor on a device, which may be on another task and may not have been
// computed yet. It never changes, and is safe for concurrent use. Release it when
// done; one that is forgotten is released when the garbage collector finds it.
type Handle struct {
	value    *value
	released atomic.Bool
	watched  sync.Once
	cleanup  runtime.Cleanup
}

// newHandle takes over a use of v.
func newHandle(v *value) *Handle {
	h := &Handle{value: v}
	if v.at != nil || v.components != nil {
		h.watch()
	}
	return h
}

// watch has the handle released when it is collected. That is costly, and a local
// one needs it only once it may have mirrors: until then there is just memory to free.
func (h *Handle) watch() {
	h.watched.Do(func() { h.cleanup = sched.OnCollected(h.value.eager.host.Scheduler, h, h.value.Release) })
}

func watchAll(handles []*Handle) {
	for _, h := range handles {
		h.watch()
	}
}

// use returns the handle's value, which the caller must release.
func (h *Handle) use() (*value, error) {
	if h.isNil() {
		return nil, stream.ErrReleased
	}
	defer runtime.KeepAlive(h)
	if h.released.Load() || !h.value.TryAcquire() {
		return nil, stream.ErrReleased
	}
	return h.value, nil
}

// Release gives up the handle. Operations that already have it still run. It may be called again.
func (h *Handle) Release() {
	if !h.isNil() && !h.released.Swap(true) {
		h.watched.Do(func() {})
		h.cleanup.Stop()
		h.value.Release()
	}
}

// DType returns the type of the tensor's elements.
func (h *Handle) DType() tensor.DType {
	if h.isNil() {
		return tensor.Invalid
	}
	return h.value.dtype
}

func (h *Handle) isNil() bool { return h == nil || h.value == nil }

// Device returns the full name of the handle's device, or "" if it was put on none.
func (h *Handle) Device() string {
	if h.isNil() || h.value.site == nil {
		return ""
	}
	return h.value.site.text
}

// BackingDevice returns the device that holds the tensor: the handle's own, or else this process's CPU.
func (h *Handle) BackingDevice() string {
	if h.isNil() {
		return ""
	}
	return h.value.home().text
}

// await returns the handle's value once it has been computed. The caller must release it.
func (h *Handle) await(ctx context.Context) (*value, error) {
	v, err := h.use()
	if err != nil {
		return nil, err
	}
	if _, err = v.Await(ctx, v.eager.host.Scheduler, v.eager.host.Gone); err == nil && v.whole != nil {
		_, err = v.whole.Await(ctx, v.eager.host.Scheduler, v.eager.host.Gone)
	}
	if err != nil {
		v.Release()
		return nil, errs.From(err)
	}
	return v, nil
}

// Shape waits for the tensor to be computed, and returns its shape or its error.
func (h *Handle) Shape(ctx context.Context) (tensor.Shape, error) {
	v, err := h.await(ctx)
	if err != nil {
		return nil, err
	}
	defer v.Release()
	if v.Value != nil {
		return v.Value.Shape().Partial().Dims, nil
	}
	return v.shape.Partial().Dims, nil
}

// Tensor waits for the tensor to be computed, and returns a copy that is the caller's own, or its error.
func (h *Handle) Tensor(ctx context.Context) (*tensor.Tensor, error) {
	v, err := h.await(ctx)
	if err != nil {
		return nil, err
	}
	defer v.Release()
	switch {
	case v.Value != nil:
		if err := v.eager.host.Pool.CheckCopy(v.Value); err != nil {
			return nil, v.eager.host.At(err)
		}
		return v.Value.Clone(), nil
	case v.components != nil:
		return nil, errs.Invalid("a packed handle has no tensor of its own")
	}
	if err := v.eager.checkAlive(ctx, v); err != nil {
		return nil, err
	}
	read := &wire.Read{Handle: v.wire(v.id), ContextIncarnation: v.at.incarnation}
	t, err := v.at.link.Load().FetchTensor(ctx, &wire.Frame{Context: v.eager.host.ID, Body: &wire.Frame_Read{Read: read}})
	if err != nil {
		return nil, errs.From(err)
	}
	return t.Detach(), nil
}

// CopyTo returns a handle to the same tensor on a device. It goes there directly, not through this process.
func (h *Handle) CopyTo(ctx context.Context, device string) (*Handle, error) {
	if h.isNil() {
		return nil, stream.ErrReleased
	}
	copies, err := h.value.eager.Run(ctx, Op{Name: "Identity", Device: device, isCopy: true}, h)
	if err != nil {
		return nil, err
	}
	return copies[0], nil
}
