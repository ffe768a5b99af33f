package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

const maxDays = 36500

var hostName = regexp.MustCompile(`^(\*\.)?[\w-]+(\.[\w-]+)*$`)

func certsCommand() *cobra.Command {
	var (
		file string
		days int
	)
	command := &cobra.Command{
		Use:   "certs DIR [HOST...]",
		Short: "Make the TLS files for a small cluster",
		Long: "Make an authority (ca.pem), a certificate that all the nodes share (node.pem, node.key), and one for clients\n" +
			"(client.pem, client.key). The nodes' names loopback, each HOST, and the hosts of --cluster.\n" +
			"The authority's key is thrown away, so it can never sign another.",
		Example: "  troupe certs tls --cluster cluster.json\n  troupe certs tls 10.0.0.1 '*.troupe.default.svc'",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if days < 1 || days > maxDays {
				return fmt.Errorf("--days must be from 1 to %d", maxDays)
			}
			hosts, err := hostsOf(file, args[1:])
			if err != nil {
				return err
			}
			files, err := issue(hosts, time.Now().AddDate(0, 0, days))
			if err == nil {
				err = writeAllOrNone(args[0], files)
			}
			if err != nil {
				return failure{err}
			}
			in := func(name string) string { return filepath.Join(args[0], name) }
			const usage = "%s --tls-ca %s --tls-cert %s --tls-key %s\n"
			out := command.OutOrStdout()
			fmt.Fprintln(out, "hosts:  ", strings.Join(hosts, " "))
			fmt.Fprintf(out, usage, "nodes:  ", in("ca.pem"), in("node.pem"), in("node.key"))
			fmt.Fprintf(out, usage, "clients:", in("ca.pem"), in("client.pem"), in("client.key"))
			return nil
		},
	}
	command.Flags().StringVar(&file, "cluster", "", "name the hosts that this TF_CONFIG `FILE` lists")
	command.Flags().IntVar(&days, "days", 365, "expire after `N` days")
	return command
}

func hostsOf(clusterFile string, given []string) ([]string, error) {
	hosts := append([]string{"localhost", "127.0.0.1", "::1"}, given...)
	if clusterFile != "" {
		config, err := readCluster(clusterFile)
		if err != nil {
			return nil, err
		}
		for _, addresses := range config.Spec {
			for _, address := range addresses {
				if host, _, err := net.SplitHostPort(address); err == nil { // An unused task has none.
					hosts = append(hosts, host)
				}
			}
		}
	}
	for _, host := range hosts {
		if net.ParseIP(host) == nil && !hostName.MatchString(host) {
			return nil, fmt.Errorf("host %q must be an IP address or a name, with no port", host)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts))), nil
}

type pemFile struct {
	name string
	mode fs.FileMode
	pem.Block
}

func issue(hosts []string, expiry time.Time) ([]pemFile, error) {
	authority := &x509.Certificate{IsCA: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign}
	node := &x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	client := &x509.Certificate{KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			node.IPAddresses = append(node.IPAddresses, ip)
		} else {
			node.DNSNames = append(node.DNSNames, host)
		}
	}
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	var files []pemFile
	certify := func(name string, template *x509.Certificate, key *ecdsa.PrivateKey) error {
		template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: "Troupe " + name + " " + rand.Text()}, true
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), expiry // Other machines' clocks may be behind.
		der, err := x509.CreateCertificate(rand.Reader, template, authority, key.Public(), signer)
		files = append(files, pemFile{name + ".pem", 0o644, pem.Block{Type: "CERTIFICATE", Bytes: der}})
		return err
	}
	leaf := func(name string, template *x509.Certificate) error {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		files = append(files, pemFile{name + ".key", 0o600, pem.Block{Type: "PRIVATE KEY", Bytes: der}})
		return errors.Join(err, certify(name, template, key))
	}
	if err := certify("ca", authority, signer); err != nil {
		return nil, err
	}
	// Unlike its template, the certificate has the key identifier that strict verifiers want in those that it signs.
	if authority, err = x509.ParseCertificate(files[0].Bytes); err != nil {
		return nil, err
	}
	err = errors.Join(leaf("node", node), leaf("client", client))
	return files, err
}

// writeAllOrNone never overwrites, and leaves no mixture of two authorities' files.
func writeAllOrNone(dir string, files []pemFile) (err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var made []string
	defer func() {
		for i := 0; err != nil && i < len(made); i++ {
			err = errors.Join(err, os.Remove(made[i]))
		}
	}()
	for _, f := range files {
		path := filepath.Join(dir, f.name)
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
		if errors.Is(err, fs.ErrExist) {
			return errs.New(codes.AlreadyExists, "%q exists, and is never overwritten: choose another folder", path)
		} else if err != nil {
			return err
		}
		made = append(made, path)
		if err := errors.Join(pem.Encode(file, &f.Block), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
