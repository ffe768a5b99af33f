package tcp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/peeruser"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The answers to a preamble. Each is as long as the header of a TLS record, which
// is all that package tls shows of an answer that it doesn't understand.
const (
	welcome   = magic + "+"
	needsTLS  = magic + "S"
	lacksTLS  = magic + "P"
	wrongUser = magic + "U"
)

// tlsHandshake is how the first record of a TLS client starts.
const tlsHandshake = "\x16\x03"

// secured is a TLS connection that closes at once. A plain tls.Conn says goodbye first,
// which takes seconds if the peer is frozen. Frames have lengths, so a cut is seen without that.
type secured struct{ *tls.Conn }

func (s secured) Close() error { return s.NetConn().Close() }

// DialConn makes one connection, for a lane or for gRPC, under TLS if the network uses it. The first write shakes hands.
func (n *Network) DialConn(ctx context.Context, address string) (net.Conn, error) {
	conn, err := n.Connect(ctx, address)
	if err != nil || n.TLS == nil {
		return conn, err
	}
	config := n.TLS.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // It has been dialled.
	return secured{tls.Client(conn, config)}, nil
}

// secureAccepted returns conn under TLS, if the network uses it, or nil if the other side is refused.
func (n *Network) secureAccepted(ctx context.Context, conn net.Conn) net.Conn {
	if n.TLS == nil {
		return conn
	}
	server := tls.Server(conn, n.TLS)
	err := server.HandshakeContext(ctx)
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(header.RecordHeader[:len(magic)]) == magic {
		n.refuse(conn, needsTLS, errors.New("the other side doesn't use TLS"))
	} else if err != nil {
		n.refuse(conn, "", err)
	} else {
		return secured{server}
	}
	return nil
}

var errWrongUser = errs.New(codes.Unauthenticated, "a node without TLS serves only the user who started it: connect as that user, or start the node with TLS or --insecure")

func (n *Network) checkUser(conn net.Conn) error {
	if !n.OwnUserOnly {
		return nil
	}
	return peeruser.Check(conn.LocalAddr(), conn.RemoteAddr())
}

// refuse answers, and waits for the other side to hang up: closing with bytes unread could destroy the answer.
func (n *Network) refuse(conn net.Conn, answer string, cause error) {
	n.logRefusal(conn, cause)
	if _, err := io.WriteString(conn, answer); err == nil {
		io.CopyN(io.Discard, conn, bufferSize) //nolint:errcheck // Any end will do.
	}
}

func (n *Network) logRefusal(conn net.Conn, cause error) {
	if !errors.Is(cause, io.EOF) { // A probe of the port is no news.
		n.Log.Warn().Stringer("from", conn.RemoteAddr()).Err(cause).Msg("refused a connection")
	}
}

// refusal explains why a node didn't welcome a preamble. The error is
// UNAUTHENTICATED if it is a matter of TLS or of users, which dialling again wouldn't mend.
func refusal(answer string, err error) error {
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		answer = string(header.RecordHeader[:])
	}
	verification, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	alert, failed := errors.AsType[*net.OpError](err)
	switch {
	case answer == needsTLS:
		return errs.New(codes.Unauthenticated, "the node requires TLS, and this side has none: give --tls-cert, --tls-key and --tls-ca")
	case answer == lacksTLS:
		return errs.New(codes.Unauthenticated, "the node has no TLS, and this side requires it: start it with --tls-cert, --tls-key and --tls-ca")
	case answer == wrongUser:
		return errWrongUser
	case isUntrusted:
		return errs.New(codes.Unauthenticated, "this side doesn't trust the node's certificate, which must name its host and be signed by --tls-ca (%w)", verification.Err)
	case failed && alert.Op == "remote error":
		return errs.New(codes.Unauthenticated, "the node doesn't trust this side's certificate, which must be signed by its --tls-ca (%w)", alert.Err)
	case errors.Is(err, io.EOF):
		return errors.New("the node hung up without an answer")
	case err != nil:
		return err
	}
	return errors.New("what answers there is not a Troupe node")
}
