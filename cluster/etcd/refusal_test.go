package etcd

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc/credentials"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestARefusalIsHeardThoughTheServerHangsUpBeforeTheFirstWrite(t *testing.T) {
	hungUp := make(chan struct{})
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2, server.TLS = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(hungUp)
		}
	}
	server.StartTLS()
	defer server.Close()
	address := server.Listener.Addr().String()
	raw, err := net.Dial("tcp", address)
	expect.OK(t, err)
	defer raw.Close()
	trusting := credentials.NewTLS(server.Client().Transport.(*http.Transport).TLSClientConfig)
	conn, _, err := alertReadingTLS{trusting}.Clone().ClientHandshake(t.Context(), address, raw)
	expect.OK(t, err)

	<-hungUp
	for range 3 { // The first write draws the reset, and the others meet it.
		_, err = conn.Write([]byte("preface"))
		expect.OK(t, err)
	}
	_, err = conn.Read(make([]byte, 1))
	expect.Contains(t, fmt.Sprint(err), "tls: certificate required")
}
