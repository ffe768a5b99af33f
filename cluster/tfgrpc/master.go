package tfgrpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"slices"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/cache"
	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// defaultContainer holds the variables that name no container.
const defaultContainer = "localhost"

func (s *server) createSession(ctx context.Context, r *tfpb.CreateSessionRequest) (*tfpb.CreateSessionResponse, error) {
	config := r.GetConfig()
	members, err := s.membersFor(config.GetClusterDef(), config.GetDeviceFilters())
	if err != nil {
		return nil, err
	}
	open := s.Task.NewSharedSession
	if isIsolated(config) {
		open = s.Task.NewSession
	}
	created := &session{server: s, config: config, def: new(tfpb.GraphDef), callables: map[int64]*callable{}}
	created.programs = cache.New(sched.System{}, maxPrograms, (*actors.Program).Close)
	if created.Session, err = open(members...); err != nil {
		return nil, err
	}
	if err := created.addNodes(r.GetGraphDef()); err != nil {
		created.Close()
		return nil, err
	}
	handle := rand.Text()
	s.sessions.admit(ctx, s.Log, handle, created, 0)
	return &tfpb.CreateSessionResponse{SessionHandle: handle}, nil
}

// isIsolated reports whether a session's variables are its own.
func isIsolated(config *tfpb.ConfigProto) bool {
	if config.GetClusterDef() != nil {
		return !config.GetExperimental().GetShareSessionStateInClusterspecPropagation()
	}
	return config.GetIsolateSessionState()
}

// membersFor returns this task, and those others that match a filter if there is any.
func (s *server) membersFor(given *tfpb.ClusterDef, filters []string) ([]actors.Member, error) {
	members := slices.Clone(s.Members)
	if given != nil {
		config, err := cluster.FromServerDef(&tfpb.ServerDef{Cluster: given})
		if err == nil {
			members, err = config.Spec.Members(s.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	wanted := make([]device.Name, len(filters))
	for i, filter := range filters {
		var err error
		if wanted[i], err = device.Parse(filter); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(members, func(m actors.Member) bool {
		return m.Task != s.Name && len(wanted) > 0 && !slices.ContainsFunc(wanted, m.Task.Matches)
	}), nil
}

// inSession makes a handler of a method of the session that a request names.
func inSession[Request interface{ GetSessionHandle() string }, Response any](
	s *server, serve func(*session, context.Context, Request) (*Response, error),
) func(context.Context, Request) (*Response, error) {
	return func(ctx context.Context, r Request) (*Response, error) {
		found, err := s.sessions.use(ctx, r.GetSessionHandle())
		if err != nil {
			return nil, err
		}
		return serve(found, ctx, r)
	}
}

func (s *server) closeSession(ctx context.Context, r *tfpb.CloseSessionRequest) (*tfpb.Nothing, error) {
	found, err := s.sessions.use(ctx, r.GetSessionHandle())
	if err == nil {
		s.sessions.remove(r.GetSessionHandle(), found, "the client closed the session")
	}
	return new(tfpb.Nothing), err
}

func (s *server) listDevices(ctx context.Context, r *tfpb.ListDevicesRequest) (*tfpb.ListDevicesResponse, error) {
	var view compile.Cluster
	if handle := r.GetSessionHandle(); handle != "" {
		found, err := s.sessions.use(ctx, handle)
		if err != nil {
			return nil, err
		}
		view = found
	} else {
		whole, err := s.Task.NewSession(s.Members...)
		if err != nil {
			return nil, err
		}
		defer whole.Close()
		view = whole
	}
	response := new(tfpb.ListDevicesResponse)
	for _, task := range view.Tasks() {
		devices, err := view.Devices(ctx, task)
		if err != nil {
			return nil, err
		}
		for _, d := range devices {
			response.LocalDevice = append(response.LocalDevice, attributesOf(d))
		}
	}
	return response, nil
}

func (s *server) reset(ctx context.Context, r *tfpb.ResetRequest) (*tfpb.Nothing, error) {
	members, err := s.membersFor(nil, r.GetDeviceFilters())
	if err != nil {
		return nil, err
	}
	s.sessions.closeAll("a client reset the task")
	containers := r.GetContainer()
	if len(containers) == 0 {
		containers = []string{defaultContainer}
	}
	for _, member := range members { // One that can't be reached doesn't spare the rest.
		err = cmp.Or(err, s.Task.EmptyContainers(ctx, member, containers))
	}
	return new(tfpb.Nothing), err
}

func (s *server) runStep(ctx context.Context, r *tfpb.RunStepRequest) (*tfpb.RunStepResponse, error) {
	fetched, err := s.fetch(ctx, r)
	if err != nil && r.GetStoreErrorsInResponseBody() {
		return &tfpb.RunStepResponse{StatusCode: tfpb.RunStepResponse_Code(errs.Code(err)), StatusErrorMessage: explain(err, math.MaxInt)}, nil
	}
	response := new(tfpb.RunStepResponse)
	for i, value := range fetched {
		response.Tensor = append(response.Tensor, &tfpb.NamedTensorProto{Name: r.GetFetch()[i], Tensor: value})
	}
	return response, err
}

func (s *server) fetch(ctx context.Context, r *tfpb.RunStepRequest) ([]*tfpb.TensorProto, error) {
	found, err := s.sessions.use(ctx, r.GetSessionHandle())
	if err != nil {
		return nil, err
	}
	if r.GetPartialRunHandle() != "" {
		return nil, errs.New(codes.Unimplemented, "this is a Troupe node, which doesn't serve partial runs")
	}
	step := &callable{Request: compile.Request{Fetches: r.GetFetch(), Targets: r.GetTarget()}, options: r.GetOptions()}
	var feeds []*tfpb.TensorProto
	for _, feed := range slices.SortedFunc(slices.Values(r.GetFeed()), func(a, b *tfpb.NamedTensorProto) int { return cmp.Compare(a.GetName(), b.GetName()) }) {
		step.Feeds, feeds = append(step.Feeds, feed.GetName()), append(feeds, feed.GetTensor())
	}
	return found.run(ctx, step, feeds)
}
