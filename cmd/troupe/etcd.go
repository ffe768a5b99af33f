package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/etcd"
)

// etcdFlags say where a cluster's addresses are kept, if not in a file.
type etcdFlags struct {
	etcd.Registry
	address string // a node's own

	certificate, key, authority string
}

func (f *etcdFlags) isSet() bool { return len(f.Endpoints) > 0 }

func (f *etcdFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVar(&f.Endpoints, "etcd", nil, "keep the cluster's addresses in the etcd at these `ENDPOINTS`")
	flags.StringVar(&f.Prefix, "etcd-prefix", etcd.DefaultPrefix, "the cluster's `PREFIX` in etcd")
	flags.StringVar(&f.certificate, "etcd-cert", "", "use mutual TLS with etcd, with the certificate in this PEM `FILE`")
	flags.StringVar(&f.key, "etcd-key", "", "that certificate's key, as a PEM `FILE`")
	flags.StringVar(&f.authority, "etcd-ca", "", "trust only an etcd that an authority in this PEM `FILE` signed")
	command.MarkFlagsRequiredTogether("etcd-cert", "etcd-key", "etcd-ca")
	command.MarkFlagsMutuallyExclusive("etcd", "cluster")
}

func (f *etcdFlags) readTLS() error {
	if f.certificate+f.key+f.authority == "" {
		return nil
	}
	credentials, err := cluster.LoadTLS(f.certificate, f.key, f.authority)
	if err != nil {
		return err
	}
	if f.TLS, err = credentials.Config(); err == nil {
		f.TLS.MinVersion = tls.VersionTLS12 // Older releases of etcd go no higher.
	}
	return err
}

func (f *etcdFlags) addToNode(command *cobra.Command) {
	f.addTo(command)
	flags := command.Flags()
	flags.StringVar(&f.address, "address", "", "with --etcd, the `HOST:PORT` at which others reach this task; port 0 takes a free one")
	flags.DurationVar(&f.Lease, "etcd-lease", etcd.DefaultLease, "how long this task's name stays claimed if it dies")
	command.MarkFlagsRequiredTogether("etcd", "address")
}

// discovery waits for the plan's tasks, or else for so many workers. With neither it takes the tasks that are there.
func (f *etcdFlags) discovery(plan *troupe.Plan, workers int, wait time.Duration) troupe.Option {
	counts := plan.Cluster
	if len(counts) == 0 && workers > 0 {
		counts = map[string]int{"worker": workers}
	}
	f.Wait = wait
	return troupe.WithDiscovery(func(ctx context.Context, update func(cluster.Spec)) error {
		if err := f.readTLS(); err != nil {
			return err
		}
		return f.Discover(counts)(ctx, update)
	})
}

// nodeConfig returns a cluster of this one task. A node needs no other address: its clients pass them on.
func (f *etcdFlags) nodeConfig(job string, task int) (cluster.Config, error) {
	host, _, err := net.SplitHostPort(f.address)
	if err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		return cluster.Config{}, fmt.Errorf("--address must be a HOST:PORT that others can dial, not %q; to listen more widely, add --listen", f.address)
	}
	if job == "" {
		return cluster.Config{}, errors.New("say which task this is, with --job and --task")
	}
	if task < 0 || task > math.MaxUint16 {
		return cluster.Config{}, fmt.Errorf("--task must be from 0 to %d, not %d", math.MaxUint16, task)
	}
	return cluster.Config{Spec: cluster.Spec{job: append(make([]string, task), f.address)}, Job: job, Task: task}, f.readTLS()
}

// serve returns when the context ends. With etcd it holds the node's name until then, or fails.
func (f *etcdFlags) serve(ctx context.Context, node *cluster.Node, config cluster.Config) error {
	if !f.isSet() {
		<-ctx.Done()
		return nil
	}
	host, port, _ := net.SplitHostPort(f.address) // It has been checked.
	if number, _ := strconv.Atoi(port); number == 0 {
		_, port, _ = net.SplitHostPort(node.Address().String())
	}
	f.Wait, f.Log = config.Timeouts.Connect, config.Log
	if err := f.Hold(ctx, config.Job, config.Task, net.JoinHostPort(host, port)); err != nil {
		return failure{err}
	}
	return nil
}
