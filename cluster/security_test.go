package cluster_test

import (
	"bufio"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"testing"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/actors/network"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/tcp"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/usertest"
	"github.com/tensortroupe/troupe/messages/wire"
)

// disguised is a listener on loopback that claims another address.
type disguised struct {
	net.Listener
	ip net.IP
}

func (d disguised) Addr() net.Addr { return &net.TCPAddr{IP: d.ip, Port: 2222} }

func TestOnlyLoopbackIsServedWithoutTLSUnlessInsecure(t *testing.T) {
	credentials := &cluster.TLS{Certificate: tls.Certificate{PrivateKey: ed25519.PrivateKey{}}, Authorities: x509.NewCertPool()}
	for host, isLoopback := range map[string]bool{"127.0.0.1": true, "127.1.2.3": true, "::1": true, "": false, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		for _, config := range []cluster.Config{{}, {Insecure: true}, {TLS: credentials}} {
			config.Ops, config.Listener = builtIn, disguised{listen(t), net.ParseIP(host)}
			node, err := cluster.Start(config)
			if isLoopback || config.Insecure || config.TLS != nil {
				expect.OK(t, err)
				node.Close()
			} else {
				expect.Error(t, err, codes.FailedPrecondition, host, "not a loopback address", "--tls-cert", "--insecure")
			}
		}
	}
	_, err := cluster.Start(cluster.Config{TLS: &cluster.TLS{Certificate: credentials.Certificate}})
	expect.Error(t, err, codes.InvalidArgument, "authorities")
}

func TestARuntimeThatIsATaskNeedsTheSameLeave(t *testing.T) {
	serve := func(leave troupe.Option) (*troupe.Runtime, error) {
		return troupe.New(t.Context(), leave, troupe.WithCluster(cluster.Spec{"worker": {"127.0.0.1:0"}}), troupe.AsTask("worker", 0),
			troupe.WithListener(disguised{listen(t), net.IPv4zero}))
	}
	_, err := serve(nil)
	expect.Error(t, err, codes.FailedPrecondition, "not a loopback address")
	rt, err := serve(troupe.WithInsecure())
	expect.OK(t, err)
	rt.Close()
}

func TestANodeListensOnItsOwnAddressOrElseOnListen(t *testing.T) {
	own := listen(t)
	config := cluster.Config{Spec: cluster.Spec{"worker": {own.Addr().String()}}, Job: "worker", Listen: "127.0.0.1:0"}
	start(t, config) // Its own address is taken.
	own.Close()
	config.Listen = ""
	expect.Equal(t, "the address", start(t, config).Address().String(), own.Addr().String())
}

func TestAHundredNodesOnOnePortLeaveNoGoroutineOrSocket(t *testing.T) {
	openFiles := func() int {
		if runtime.GOOS == "windows" {
			return 0
		}
		entries, err := os.ReadDir("/dev/fd")
		expect.OK(t, err)
		return len(entries)
	}
	listener := listen(t)
	spec := cluster.Spec{"worker": {listener.Addr().String()}}
	listener.Close()
	goroutines, files := goleak.IgnoreCurrent(), openFiles()
	for range 100 {
		node := start(t, cluster.Config{Spec: spec, Job: "worker", Ops: builtIn, Files: []string{"."}})
		outside := start(t, cluster.Config{Spec: spec, Ops: builtIn})
		_, err := newClient(t, outside, builtIn, tensor.Int32, through("Neg", "/task:0")).run(t, tensor.Scalar[int32](1))
		expect.OK(t, err)
		node.Close()
		outside.Close()
	}
	goleak.VerifyNone(t, goroutines)
	if left := openFiles() - files; left > 0 {
		t.Errorf("%d more files are open", left)
	}
}

// deaf ignores a link.
type deaf struct{}

func (deaf) Received(network.Frame) {}

func (deaf) Lost(error) {}

func TestBothEndsRefuseAnotherVersionOfTheProtocol(t *testing.T) {
	future := tcp.New()
	defer future.Close()
	greet := func(link network.Link) network.Receiver {
		link.Send(network.Frame{Frame: &wire.Frame{Sequence: 1, Body: &wire.Frame_Hello{Hello: &wire.Hello{Protocol: 99}}}})
		return deaf{}
	}
	configs := twoWorkers(t, nil)
	future.Serve(configs[1].Listener, greet)
	log, logWriter := io.Pipe()
	configs[0].Log = zerolog.New(logWriter).Level(zerolog.WarnLevel)
	node := start(t, configs[0])
	defer log.Close()
	words := fmt.Sprintf("speaks version 99 of Troupe's protocol, but this task speaks %d", wire.Protocol)

	greet(future.Dial(configs[0].Spec["worker"][0], deaf{}))
	line, err := bufio.NewReader(log).ReadString('\n')
	expect.OK(t, err)
	expect.Contains(t, line, words)

	_, err = negator(t, start(t, cluster.Config{Spec: configs[0].Spec})).run(t, tensor.Scalar[int32](1))
	expect.Error(t, err, codes.FailedPrecondition, configs[0].Spec["worker"][1], words)
	_, err = newClient(t, node, builtIn, tensor.Int32, through("Neg", "/task:0")).run(t, tensor.Scalar[int32](1))
	expect.OK(t, err)
}

// awaiting passes on nil for each frame, and then why its link was lost.
type awaiting chan error

func (a awaiting) Received(network.Frame) { a <- nil }

func (a awaiting) Lost(err error) { a <- err }

func TestAnotherUserIsServedOnlyIfInsecure(t *testing.T) {
	stranger := tcp.New()
	defer stranger.Close()
	stranger.Connect = usertest.Dialer(t)
	for _, insecure := range []bool{false, true} {
		node := start(t, cluster.Config{Listener: listen(t), Ops: builtIn, Insecure: insecure})
		answers := make(awaiting, 64)
		link := stranger.Dial(node.Address().String(), answers)
		link.Send(network.Frame{Frame: &wire.Frame{Sequence: 1, Body: &wire.Frame_Hello{Hello: &wire.Hello{Protocol: wire.Protocol}}}})
		if err := <-answers; insecure {
			expect.OK(t, err)
		} else {
			expect.Error(t, err, codes.Unauthenticated, "only the user who started it", "--insecure")
		}
		link.Close()
	}
}
