package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestCertsNameEveryHostAndKeepKeysPrivate(t *testing.T) {
	workIn(t, map[string]string{"cluster.json": `{"cluster": {"worker": {"1": "a.test:1", "2": "192.0.2.1:1"}}}`})
	stdout, _ := invoke(t, 0, "certs tls *.b.test --cluster cluster.json")
	expect.Contains(t, filepath.ToSlash(stdout), "--tls-ca tls/ca.pem --tls-cert tls/node.pem --tls-key tls/node.key")
	node, err := tls.LoadX509KeyPair("tls/node.pem", "tls/node.key")
	expect.OK(t, err)
	expect.Equal(t, "hosts", fmt.Sprint(node.Leaf.DNSNames, node.Leaf.IPAddresses), "[*.b.test a.test localhost] [127.0.0.1 192.0.2.1 ::1]")
	for _, key := range []string{"tls/node.key", "tls/client.key"} {
		info, err := os.Stat(key)
		expect.OK(t, err)
		if runtime.GOOS != "windows" {
			expect.Equal(t, "the mode of "+key, info.Mode().Perm(), 0o600)
		}
	}
}

// RFC 5280 requires this, and Python checks it from 3.13 on.
func TestCertsIdentifyTheKeyThatSignedThem(t *testing.T) {
	files, err := issue([]string{"localhost"}, time.Now().Add(time.Hour))
	expect.OK(t, err)
	certificates := map[string]*x509.Certificate{}
	for _, file := range files {
		if file.Type == "CERTIFICATE" {
			certificates[file.name], err = x509.ParseCertificate(file.Bytes)
			expect.OK(t, err)
		}
	}
	id := certificates["ca.pem"].SubjectKeyId
	expect.Equal(t, "whether the authority's key has an identifier", len(id) > 0, true)
	for _, name := range []string{"node.pem", "client.pem"} {
		expect.Equal(t, "the Authority Key Identifier of "+name, certificates[name].AuthorityKeyId, id)
	}
}

func TestCertsOverwriteNothingAndLeaveNothingWhenRefused(t *testing.T) {
	workIn(t, map[string]string{"tls/client.key": "precious"})
	_, stderr := invoke(t, 1, "certs tls")
	expect.Contains(t, stderr, "ALREADY_EXISTS", "client.key")
	left, err := os.ReadDir("tls")
	expect.OK(t, err)
	expect.Equal(t, "files left", len(left), 1)
	content, err := os.ReadFile("tls/client.key")
	expect.OK(t, err)
	expect.Equal(t, "content", string(content), "precious")
}

func TestBadSecurityFlagsSayWhy(t *testing.T) {
	workIn(t, map[string]string{"cluster.json": `{"cluster": {"worker": ["127.0.0.1:0"]}, "task": {"type": "worker"}}`})
	invoke(t, 0, "certs tls")
	for line, want := range map[string]string{
		"certs new localhost:2222":           "no port",
		"certs new --days 0":                 "--days",
		"run digits --tls-cert tls/node.pem": "missing [tls-ca tls-key]",
		"bench digits --silence 0s":          "at least 1ms",
		"inspect digits --tls-ca tls/ca.pem --tls-cert tls/node.pem --tls-key tls/client.key":              "does not match",
		"node --cluster cluster.json --tls-ca cluster.json --tls-cert tls/node.pem --tls-key tls/node.key": "no certificate in PEM",
		"node --cluster cluster.json --insecure --tls-ca a --tls-cert b --tls-key c":                       "insecure",
	} {
		_, stderr := invoke(t, 2, line)
		expect.Contains(t, stderr, want)
	}
}
