// Package etcdtest runs a real etcd for a test, on loopback alone.
package etcdtest

import (
	"context"
	"crypto/tls"
	"net"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// Server is an etcd that ends with its test. Its shortest lease is a second.
type Server struct {
	Endpoint string
	Client   *clientv3.Client

	t       *testing.T
	peer    string
	scheme  string
	flags   []string
	process *exec.Cmd
}

// Start starts an etcd, or skips the test if the program is not installed.
func Start(t *testing.T) *Server {
	t.Helper()
	return start(t, "http://", nil)
}

// StartSecured starts an etcd that insists on mutual TLS. It and its Client have the certificate in these PEM files.
func StartSecured(t *testing.T, certificate, key, authority string) *Server {
	t.Helper()
	config, err := transport.TLSInfo{CertFile: certificate, KeyFile: key, TrustedCAFile: authority}.ClientConfig()
	expect.OK(t, err)
	return start(t, "https://", config, "--client-cert-auth", "--cert-file", certificate, "--key-file", key, "--trusted-ca-file", authority)
}

func start(t *testing.T, scheme string, config *tls.Config, flags ...string) *Server {
	t.Helper()
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("this test needs the etcd program, which is in Debian's package etcd-server")
	}
	addresses := freeAddresses(t, 2)
	s := &Server{t: t, Endpoint: addresses[0], peer: addresses[1], scheme: scheme, flags: flags}
	eager := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute}
	client, err := clientv3.New(clientv3.Config{Endpoints: addresses[:1], TLS: config, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithConnectParams(eager)}})
	expect.OK(t, err)
	s.Client = client
	t.Cleanup(func() { client.Close() })
	t.Cleanup(s.Kill)
	s.StartEmpty()
	return s
}

func freeAddresses(t *testing.T, count int) (addresses []string) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		expect.OK(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// StartEmpty starts a killed server again, without its data, and waits until it answers.
func (s *Server) StartEmpty() {
	s.t.Helper()
	clients, peers := s.scheme+s.Endpoint, "http://"+s.peer
	process := exec.Command("etcd", "--data-dir", s.t.TempDir(), "--heartbeat-interval", "10", "--election-timeout", "100",
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	process.Args = append(process.Args, s.flags...)
	process.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH} // And none of the user's settings.
	expect.OK(s.t, process.Start())
	s.process = process
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	_, err := s.Client.Get(ctx, "ready")
	expect.OK(s.t, err)
}

// Kill ends the server at once.
func (s *Server) Kill() {
	if s.process != nil {
		expect.OK(s.t, s.process.Process.Kill())
		s.process.Wait() //nolint:errcheck // It says that it was killed.
		s.process = nil
	}
}

// Await returns when a key has a value, and gives its lease.
func (s *Server) Await(key, value string) clientv3.LeaseID {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for {
		found, err := s.Client.Get(ctx, key)
		expect.OK(s.t, err)
		if len(found.Kvs) > 0 && string(found.Kvs[0].Value) == value {
			return clientv3.LeaseID(found.Kvs[0].Lease)
		}
		<-s.Client.Watch(ctx, key, clientv3.WithRev(found.Header.Revision+1))
	}
}
