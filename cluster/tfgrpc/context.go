package tfgrpc

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/cache"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// eagerContext is all that one eager client has on this task.
type eagerContext struct {
	server  *server
	visitor *actors.Visitor
	id      uint64
	name    device.Name // what the client calls this task
	prefix  string      // of its devices' names
	soft    bool
	view    atomic.Pointer[view]
	viewID  atomic.Uint64

	handles   handles
	failures  failures
	functions functions
	peers     peers
}

// view is the cluster as a context sees it, and the [compile.Cluster] of its functions. It never changes, but is replaced.
type view struct {
	tasks     []device.Name // with this one first
	addresses map[device.Name]string
	devices   map[device.Name][]compile.Device
	isTroupe  map[device.Name]bool
}

func (v *view) Tasks() []device.Name { return v.tasks }

func (v *view) Client() compile.Device { return v.devices[v.tasks[0]][0] }

func (v *view) Devices(_ context.Context, task device.Name) ([]compile.Device, error) {
	return v.devices[task], nil
}

func (c *eagerContext) setView(def *tfpb.ServerDef, devices []*tfpb.DeviceAttributes) error {
	config, err := cluster.FromServerDef(def)
	if err != nil {
		return err
	}
	v := &view{addresses: map[device.Name]string{}, devices: map[device.Name][]compile.Device{}, isTroupe: map[device.Name]bool{}}
	for job, addresses := range config.Spec {
		for index, address := range addresses {
			v.addresses[device.Task(job, index)] = address
		}
	}
	others := slices.DeleteFunc(slices.Clone(devices), func(d *tfpb.DeviceAttributes) bool { return c.isOwn(d.GetName()) })
	for _, d := range append(c.server.ownDevices(c.name), others...) {
		name, err := device.Parse(d.GetName())
		if err != nil {
			return err
		}
		task := name.Task()
		if v.devices[task] == nil {
			v.tasks = append(v.tasks, task)
		}
		v.devices[task] = append(v.devices[task], compile.Device{Name: name, Incarnation: d.GetIncarnation()})
		v.isTroupe[task] = d.GetPhysicalDeviceDesc() == description
	}
	c.view.Store(v)
	return nil
}

// isOwn reports whether a device's full name is that of one on this task.
func (c *eagerContext) isOwn(name string) bool { return strings.HasPrefix(name, c.prefix) }

// device returns the first of this task's devices that has a name's parts.
func (c *eagerContext) device(name string) (device.Name, error) {
	want, err := device.Parse(name)
	if err != nil {
		return want, err
	}
	own := c.view.Load().devices[c.name]
	for _, d := range own {
		if d.Name.Matches(want) {
			return d.Name, nil
		}
	}
	if c.soft && c.name.Matches(want) {
		return own[0].Name, nil
	}
	return want, errs.Invalid("there is no device %q on %v, which has %d of type CPU", name, c.name, len(own))
}

func (c *eagerContext) leased() *actors.Session { return c.visitor.Session }

func (c *eagerContext) Close() {
	c.visitor.Close()
	c.peers.close()
	c.visitor.Exchange(int64(c.id)).CleanUp() // Pulls may be waiting for its copies.
}

func (s *server) createContext(ctx context.Context, r *tfpb.CreateContextRequest) (*tfpb.CreateContextResponse, error) {
	def := r.GetServerDef()
	name := device.Task(def.GetJobName(), int(def.GetTaskIndex()))
	if parsed, err := device.Parse(name.String()); err != nil || parsed != name || name.Job() == "" || def.GetTaskIndex() < 0 {
		return nil, errs.Invalid("a task can't be number %d of job %q", def.GetTaskIndex(), def.GetJobName())
	}
	c := &eagerContext{
		server: s, id: r.GetContextId(), name: name, prefix: name.String() + "/", soft: def.GetDefaultSessionConfig().GetAllowSoftPlacement(),
		handles:   handles{infos: map[handleID]*handleInfo{}, counts: map[tensor.Handle]int{}},
		functions: functions{defs: map[string]*tfpb.FunctionDef{}, counts: map[string]int{}},
		peers:     peers{byAddress: map[string]*grpc.ClientConn{}},
	}
	c.functions.plans = cache.New(sched.System{}, maxPlans, c.closePlan)
	c.viewID.Store(r.GetContextViewId())
	err := c.setView(def, r.GetClusterDeviceAttributes())
	if err != nil {
		return nil, err
	}
	if old := s.contexts.find(c.id); old != nil && old.viewID.Load() > r.GetContextViewId() {
		return nil, errs.Invalid("context %d exists already, with a newer view of the cluster", c.id)
	}
	if r.GetClearExistingContexts() {
		s.contexts.closeAll("a new context has cleared the others")
	}
	if c.visitor, err = s.Task.NewVisitor(name); err != nil {
		return nil, err
	}
	s.contexts.admit(ctx, s.Log.With().Uint64("context", c.id).Logger(), c.id, c, duration(max(r.GetKeepAliveSecs(), 0), time.Second))
	return &tfpb.CreateContextResponse{DeviceAttributes: s.ownDevices(name)}, nil
}

// inContext makes a handler of a method of the context that a request names.
func inContext[Request interface{ GetContextId() uint64 }, Response any](
	s *server, serve func(*eagerContext, context.Context, Request) (*Response, error),
) func(context.Context, Request) (*Response, error) {
	return func(ctx context.Context, r Request) (*Response, error) {
		c, err := s.contexts.use(ctx, r.GetContextId())
		if err != nil {
			return nil, err
		}
		return serve(c, ctx, r)
	}
}

func (c *eagerContext) update(_ context.Context, r *tfpb.UpdateContextRequest) (*tfpb.UpdateContextResponse, error) {
	if current := c.viewID.Load(); r.GetContextViewId() != current+1 {
		return nil, errs.Invalid("the context has view %d, so it can't be updated to view %d", current, r.GetContextViewId())
	}
	if len(r.GetClusterDeviceAttributes()) > 0 {
		if err := c.setView(r.GetServerDef(), r.GetClusterDeviceAttributes()); err != nil {
			return nil, err
		}
		c.functions.plans.Evict(func(p *plan) bool { return p.view != nil })
	}
	c.viewID.Store(r.GetContextViewId())
	return &tfpb.UpdateContextResponse{DeviceAttributes: c.server.ownDevices(c.name)}, nil
}

func (c *eagerContext) keepAlive(context.Context, *tfpb.KeepAliveRequest) (*tfpb.KeepAliveResponse, error) {
	return &tfpb.KeepAliveResponse{ContextViewId: c.viewID.Load()}, nil
}

// waitQueueDone has nothing to wait for: an item is done before it is answered.
func (*eagerContext) waitQueueDone(context.Context, *tfpb.WaitQueueDoneRequest) (*tfpb.Nothing, error) {
	return new(tfpb.Nothing), nil
}

func (s *server) closeContext(_ context.Context, r *tfpb.CloseContextRequest) (*tfpb.Nothing, error) {
	if c := s.contexts.find(r.GetContextId()); c != nil && r.GetContextViewId() >= c.viewID.Load() {
		s.contexts.remove(c.id, c, "the client closed the context")
	}
	return new(tfpb.Nothing), nil
}
