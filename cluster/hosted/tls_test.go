package hosted_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/hosted"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/usertest"
)

// selfSigned returns settings that trust only their own new certificate, which is for loopback.
func selfSigned(t *testing.T) *tls.Config {
	public, key, err := ed25519.GenerateKey(nil)
	expect.OK(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	expect.OK(t, err)
	certificate, err := x509.ParseCertificate(der)
	expect.OK(t, err)
	files := cluster.TLS{Certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, Authorities: x509.NewCertPool()}
	files.Authorities.AddCert(certificate)
	config, err := files.Config()
	expect.OK(t, err)
	return config
}

func TestHostedTasksWorkOverMutualTLSAndLetNoOneElseIn(t *testing.T) {
	ours := selfSigned(t)
	places := placesIn(t, startSystems(t, 3, func(_ int, config *remote.Config) { hosted.WithTLS(ours)(config) })...)
	expectLargeTensorsToCross(t, places)

	stranger := selfSigned(t)
	stranger.RootCAs = ours.RootCAs
	over := func(config *tls.Config) grpc.DialOption {
		return grpc.WithTransportCredentials(credentials.NewTLS(config))
	}
	for who, c := range map[string]struct {
		security grpc.DialOption
		want     codes.Code
	}{
		"a member":                 {over(ours), codes.Unimplemented}, // which is the system's own answer
		"one without TLS":          {plaintext, codes.Unavailable},
		"one with no certificate":  {over(&tls.Config{RootCAs: ours.RootCAs}), codes.Unavailable},
		"one of another authority": {over(stranger), codes.Unavailable},
	} {
		conn, err := grpc.NewClient(places[0].address, c.security)
		expect.OK(t, err)
		_, err = remote.NewRemotingClient(conn).ListProcesses(t.Context(), &remote.ListProcessesRequest{})
		expect.Equal(t, "the code for "+who, status.Code(err), c.want)
		conn.Close()
	}
}

func TestASystemServesAnotherUserOnlyIfInsecure(t *testing.T) {
	asOther := grpc.WithContextDialer(usertest.Dialer(t))
	connect := func(options ...remote.ConfigOption) error {
		conn, err := grpc.NewClient(startSystems(t, 1, unchanged, options...)[0].Address(), plaintext, asOther)
		expect.OK(t, err)
		defer conn.Close()
		stream, err := remote.NewRemotingClient(conn).Receive(t.Context())
		expect.OK(t, err)
		request := &remote.ConnectRequest{ConnectionType: &remote.ConnectRequest_ServerConnection{ServerConnection: new(remote.ServerConnection)}}
		_ = stream.Send(&remote.RemoteMessage{MessageType: &remote.RemoteMessage_ConnectRequest{ConnectRequest: request}}) // Recv has the error.
		_, err = stream.Recv()
		return err
	}
	expect.Equal(t, "the code by default", status.Code(connect()), codes.Unauthenticated)
	expect.OK(t, connect(hosted.WithInsecure()))
}
