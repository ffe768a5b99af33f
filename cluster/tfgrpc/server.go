// Package tfgrpc lets an unmodified TensorFlow program use Troupe's nodes as its cluster.
// It translates TensorFlow's MasterService, EagerService and WorkerService into calls
// on the node's actors: a session is an [actors.Session], and an eager context is an [actors.Visitor].
//
//	config.Service = tfgrpc.Serve
//	node, err := cluster.Start(config)
package tfgrpc

import (
	"context"
	"math"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

// The services' names on the wire.
const (
	masterService = "tensorflow.MasterService"
	workerService = "tensorflow.WorkerService"
	eagerService  = "tensorflow.eager.EagerService"
)

const (
	// maxMessageBytes is protobuf's limit. A tensor is always one message.
	maxMessageBytes = math.MaxInt32
	// window is HTTP/2's. Fixing it spares the pings that would tune it.
	window = 16 << 20
	// maxStatusBytes keeps a message, once escaped, within the trailers that TensorFlow accepts.
	maxStatusBytes = 2500
	// description marks the devices of Troupe's nodes, and the calls that those make.
	description = "troupe"
)

// server is one node's three services.
type server struct {
	cluster.Host
	grpc, refuser     *grpc.Server
	accepted, refused *tcp.Listener
	serving           sync.WaitGroup

	sessions registry[string, *session]
	contexts registry[uint64, *eagerContext]
}

// Serve starts TensorFlow's services on a node. It is for [cluster.Config.Service].
func Serve(host cluster.Host) cluster.Service {
	s := &server{
		Host: host, refuser: grpc.NewServer(grpc.UnknownServiceHandler(refuse), grpc.WaitForHandlers(true)),
		sessions: registry[string, *session]{task: host.Name, kind: "session", byKey: map[string]*session{}},
		contexts: registry[uint64, *eagerContext]{task: host.Name, kind: "context", byKey: map[uint64]*eagerContext{}},
	}
	s.grpc = grpc.NewServer(
		grpc.MaxRecvMsgSize(maxRequestBytes(host.Memory)), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.StatsHandler(connections{}), grpc.UnknownServiceHandler(unimplemented), grpc.WaitForHandlers(true),
	)
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: masterService, Methods: []grpc.MethodDesc{
		unary("CreateSession", s.createSession), unary("ExtendSession", inSession(s, (*session).extend)), unary("CloseSession", s.closeSession),
		unary("RunStep", s.runStep), unary("ListDevices", s.listDevices), unary("Reset", s.reset),
		unary("MakeCallable", inSession(s, (*session).makeCallable)), unary("RunCallable", inSession(s, (*session).runCallable)),
		unary("ReleaseCallable", inSession(s, (*session).releaseCallable)),
	}}, nil)
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: workerService, Methods: []grpc.MethodDesc{
		unary("GetStatus", s.getStatus), unary("RecvTensor", s.recvTensor),
	}}, nil)
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: eagerService, Methods: []grpc.MethodDesc{
		unary("CreateContext", s.createContext), unary("UpdateContext", inContext(s, (*eagerContext).update)), unary("CloseContext", s.closeContext),
		unary("KeepAlive", inContext(s, (*eagerContext).keepAlive)), unary("WaitQueueDone", inContext(s, (*eagerContext).waitQueueDone)),
		unary("Enqueue", inContext(s, (*eagerContext).enqueue)), unary("RunComponentFunction", inContext(s, (*eagerContext).runComponentFunction)),
	}, Streams: []grpc.StreamDesc{
		{StreamName: "StreamingEnqueue", Handler: s.streamingEnqueue, ServerStreams: true, ClientStreams: true},
	}}, nil)
	s.accepted, s.refused = s.serve(s.grpc), s.serve(s.refuser)
	return s
}

// Close implements [cluster.Service].
func (s *server) Close() {
	s.grpc.Stop()
	s.refuser.Stop()
	const reason = "the task is closing"
	s.sessions.closeAll(reason)
	s.contexts.closeAll(reason)
	s.serving.Wait()
}

func unary[Request, Response any](name string, serve func(context.Context, *Request) (*Response, error)) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (_ any, err error) {
		request := new(Request)
		if err := decode(request); err != nil {
			return nil, err
		}
		replyUncompressed(ctx)
		ctx, cancel := withDeadlineMargin(ctx)
		defer cancel()
		defer toStatus(&err)
		return serve(ctx, request)
	}}
}

func unimplemented(_ any, stream grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(stream)
	return status.Errorf(codes.Unimplemented, "this is a Troupe node, which doesn't serve %s", method)
}

// toStatus is deferred. It turns a handler's error, or its panic, into a gRPC status.
func toStatus(err *error) {
	if value := recover(); value != nil {
		*err = errs.New(codes.Internal, "serving the call panicked: %s", wording.Panic(value))
	}
	if *err != nil {
		*err = status.Error(errs.Code(*err), explain(*err, maxStatusBytes))
	}
}

// explain ends an error's message with its node, in the form by which Python finds the op.
func explain(err error, maxBytes int) string {
	message := err.Error()
	if len(message) > maxBytes {
		message = message[:maxBytes] + "..."
	}
	if node := errs.From(err).Node; node != "" {
		message += "\n\t [[{{node " + node + "}}]]"
	}
	return strings.ToValidUTF8(message, "?")
}

func attributesOf(d compile.Device) *tfpb.DeviceAttributes {
	const nominalMemory = 256 << 20 // What TensorFlow says of any CPU.
	return &tfpb.DeviceAttributes{
		Name: d.Name.String(), DeviceType: d.Name.Type(), Incarnation: d.Incarnation, MemoryLimit: nominalMemory, PhysicalDeviceDesc: description,
	}
}

// ownDevices describes the node's CPUs, as those of the given task.
func (s *server) ownDevices(task device.Name) (devices []*tfpb.DeviceAttributes) {
	for i, name := range s.Task.Devices() {
		if name.Type() == device.CPU { // They come first.
			devices = append(devices, attributesOf(compile.Device{Name: task.Device(device.CPU, i), Incarnation: s.Task.Incarnation()}))
		}
	}
	return devices
}

// maxDeadlineMargin bounds how much of a call's time is kept for sending its answer.
const maxDeadlineMargin = 100 * time.Millisecond

// withDeadlineMargin ends a tenth sooner than the call does. At the deadline itself gRPC resets
// the stream, which TensorFlow reports as Cancelled unless its own timer has already fired.
func withDeadlineMargin(call context.Context) (context.Context, context.CancelFunc) {
	deadline, limited := call.Deadline()
	if !limited {
		return call, func() {}
	}
	return context.WithDeadline(call, deadline.Add(-min(time.Until(deadline)/10, maxDeadlineMargin)))
}
