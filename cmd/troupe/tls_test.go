//go:build unix

package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func tlsFlags(holder string) string {
	return fmt.Sprintf(" --tls-ca ours/ca.pem --tls-cert %s.pem --tls-key %[1]s.key", holder)
}

func TestEveryCommandAndBothLanesWorkOverTLS(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, addStep, getStep)})
	invoke(t, 0, "certs ours")
	r := startRig(t, strings.Fields(tlsFlags("ours/node"))...)
	flags := " --cluster " + clusterFile(t, r.spec) + tlsFlags("ours/client")
	stdout, _ := invoke(t, 0, "run --plan plan.json --place scatter:1"+flags)
	expect.Contains(t, stdout, "get = int32[] 15")
	invoke(t, 0, "bench --plan plan.json --seconds 0.01"+flags)
	stdout, _ = invoke(t, 0, "inspect counter.pbtxt --fetch get"+flags)
	expect.Contains(t, stdout, worker(0))

	credentials, err := cluster.LoadTLS("ours/client.pem", "ours/client.key", "ours/ca.pem")
	expect.OK(t, err)
	l := r.load(transferLap, troupe.WithTLS(credentials))
	ended := l.spin(t.Context())
	eventually(t, "a large tensor to cross", func() bool { return len(ended) > 0 || l.get("laps") > 1 })
	expect.OK(t, l.do("halt"))
	expect.OK(t, <-ended)

	// A bulk connection gets no further than an urgent one without a certificate.
	conn, err := net.Dial("tcp", r.spec["worker"][0])
	expect.OK(t, err)
	defer conn.Close()
	anonymous := tls.Client(conn, &tls.Config{RootCAs: credentials.Authorities, ServerName: "localhost"})
	_, err = io.WriteString(anonymous, "TRUP\x01"+strings.Repeat("0", 16))
	expect.OK(t, err)
	_, err = anonymous.Read(make([]byte, 1))
	expect.Contains(t, fmt.Sprint(err), "certificate required")
}

func TestAMismatchOfTLSIsNamedWithoutWaiting(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep)})
	invoke(t, 0, "certs ours")
	invoke(t, 0, "certs theirs")
	ours := tlsFlags("ours/node")
	for _, c := range []struct{ node, client, told, logged string }{
		{ours, "", "the node requires TLS", "the other side doesn't use TLS"},
		{"", ours, "the node has no TLS", "this node has none"},
		{ours, tlsFlags("theirs/client"), "the node doesn't trust this side's certificate", "unknown authority"},
		{tlsFlags("theirs/node"), ours, "this side doesn't trust the node's certificate", "bad certificate"},
		{tlsFlags("ours/client"), ours, "must name its host", "bad certificate"},
	} {
		r := newRig(t)
		r.start(0, strings.Fields(c.node)...)
		_, stderr := invoke(t, 1, "run --plan plan.json --connect-timeout 24h --cluster "+clusterFile(t, r.spec)+c.client)
		expect.Contains(t, stderr, "UNAUTHENTICATED", worker(0)+" at "+r.spec["worker"][0], c.told)
		r.nodes[0].awaitLog(c.logged)
	}
}
