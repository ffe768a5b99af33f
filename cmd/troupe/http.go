package main

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/watch"
	"github.com/tensortroupe/troupe/internal/peeruser"
	"github.com/tensortroupe/troupe/messages/errs"
)

// serveHTTP shows a node at an address, if one is given, under the rules of the node's own port.
func serveHTTP(address string, node *cluster.Node, config cluster.Config, log zerolog.Logger) (stop func(), err error) {
	if address == "" {
		return func() {}, nil
	}
	secured, err := config.TLS.Config()
	if err != nil {
		return nil, err
	}
	isGuarded := secured != nil || config.Insecure
	listener, err := listenForHTTP(address, isGuarded)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler: routes(node), ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(zerolog.NewSlogHandler(log), slog.LevelDebug),
	}
	page := url.URL{Scheme: "http", Host: listener.Addr().String(), Path: "/"}
	switch {
	case secured != nil:
		secured.ClientAuth, secured.NextProtos = tls.VerifyClientCertIfGiven, []string{"http/1.1"}
		listener, page.Scheme = tls.NewListener(listener, secured), "https"
		server.Handler = allowOnly(isCertified, "this needs a certificate from the cluster's authority", server.Handler)
	case !config.Insecure:
		server.Handler = allowOnly(isForLoopback, "ask for localhost or for an IP address, or start the node with --insecure", server.Handler)
		if peeruser.Available() {
			server.Handler = allowOnly(isFromOwnUser,
				"a node without TLS serves only the user who started it: ask as that user, or start the node with TLS or --insecure", server.Handler)
		}
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("stopped serving HTTP")
		}
	})
	log.Info().Stringer("url", &page).Msg("serving HTTP")
	return func() {
		server.Close()
		serving.Wait()
	}, nil
}

func listenForHTTP(address string, mayBeExposed bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, errs.Invalid("--http must be HOST:PORT, such as 127.0.0.1:8080: %w", err)
	}
	if !resolved.IP.IsLoopback() && !mayBeExposed {
		return nil, errs.New(codes.FailedPrecondition, "--http %s is not a loopback address, so anyone who can reach it could watch and profile this node: "+
			"give 127.0.0.1:%d, or --tls-cert, --tls-key and --tls-ca, or --insecure on a network that you trust", address, resolved.Port)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, errs.New(codes.Unavailable, "--http can't listen on %s: %w", address, errors.Unwrap(err))
	}
	return listener, nil
}

func routes(node *cluster.Node) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", watch.Handler(node))
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

// allowOnly answers the requests that aren't allowed with a refusal.
func allowOnly(isAllowed func(*http.Request) bool, refusal string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if isAllowed(r) {
			next.ServeHTTP(w, r)
		} else {
			http.Error(w, refusal, http.StatusForbidden)
		}
	}
}

// isCertified lets anyone check the node's health, since an orchestrator's probe has no certificate.
func isCertified(r *http.Request) bool {
	return len(r.TLS.VerifiedChains) > 0 || r.URL.Path == "/healthz"
}

func isFromOwnUser(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	remote, err := netip.ParseAddrPort(r.RemoteAddr)
	return err == nil && peeruser.Check(local, net.TCPAddrFromAddrPort(remote)) == nil
}

// isForLoopback keeps out a web page whose own name has been pointed at this machine.
func isForLoopback(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, notIP := netip.ParseAddr(host)
	return notIP == nil || host == "localhost"
}
