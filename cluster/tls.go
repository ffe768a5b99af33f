package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/peeruser"
	"github.com/tensortroupe/troupe/messages/errs"
)

// TLS is what a node needs for mutual TLS. Whoever holds a certificate that one of the
// authorities signed may use the node. A task's own must also name the host in its address.
type TLS struct {
	Certificate tls.Certificate
	Authorities *x509.CertPool
}

// LoadTLS reads PEM files, such as those that "troupe certs" makes.
func LoadTLS(certificateFile, keyFile, authoritiesFile string) (*TLS, error) {
	certificate, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		return nil, errs.Invalid("the certificate %q with the key %q: %w", certificateFile, keyFile, err)
	}
	authorities, err := os.ReadFile(authoritiesFile)
	if err != nil {
		return nil, errs.Invalid("the certificate authority: %w", err)
	}
	t := &TLS{Certificate: certificate, Authorities: x509.NewCertPool()}
	if !t.Authorities.AppendCertsFromPEM(authorities) {
		return nil, errs.Invalid("the certificate authority %q has no certificate in PEM format", authoritiesFile)
	}
	return t, nil
}

// Config returns settings that serve for both ends of a connection. They are nil if t is.
func (t *TLS) Config() (*tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	if t.Authorities == nil || t.Certificate.PrivateKey == nil { // No pool would mean every authority that the system knows.
		return nil, errs.Invalid("TLS needs both a certificate with its key, and the authorities to trust")
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		NextProtos:   []string{"h2"}, // gRPC's clients insist on it.
		Certificates: []tls.Certificate{t.Certificate},
		// Shown even if the other side asks for another authority's, so that its log can say whose it is.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &t.Certificate, nil },
		RootCAs:              t.Authorities,
		ClientCAs:            t.Authorities,
		ClientAuth:           tls.RequireAndVerifyClientCert,
	}, nil
}

// checkExposure refuses an address at which strangers could use the node.
func (c *Config) checkExposure(address net.Addr) error {
	if tcp, ok := address.(*net.TCPAddr); !ok || tcp.IP.IsLoopback() || c.TLS != nil || c.Insecure {
		return nil
	}
	return errs.New(codes.FailedPrecondition, "%v is not a loopback address, so anyone who can reach it could run graphs here: "+
		`give --tls-cert, --tls-key and --tls-ca ("troupe certs" makes them), or --insecure on a network that you trust`, address)
}

// isForOwnUser reports whether the node must check who connects. A listener of another kind, such as a Unix socket, has its own rules.
func (c *Config) isForOwnUser() bool {
	_, isTCP := c.Listener.Addr().(*net.TCPAddr)
	return isTCP && c.TLS == nil && !c.Insecure && peeruser.Available()
}
