// Package etcd keeps a cluster's addresses in etcd. Each node holds its task's
// name under a lease, and clients follow the names. No step depends on etcd, so
// work goes on without it.
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/roster"
)

// The defaults of a [Registry].
const (
	DefaultPrefix = "/troupe"
	DefaultLease  = 5 * time.Second
)

// requestTimeout bounds one exchange with etcd, whose client would otherwise wait for ever.
const requestTimeout = 2 * time.Second

// Registry is a cluster's place in etcd, where PREFIX/JOB/INDEX holds each task's
// address. Only Endpoints is required.
type Registry struct {
	Endpoints []string
	Prefix    string         // sets the cluster apart from others in the same etcd
	Lease     time.Duration  // how long a dead node keeps its name, rounded up to seconds
	Wait      time.Duration  // for etcd's first answer, and for a client's tasks; by default 10 s
	TLS       *tls.Config    // for the connections to etcd
	Log       zerolog.Logger // the zero value is silent
}

func (r Registry) withDefaults() Registry {
	r.Prefix = strings.TrimSuffix(cmp.Or(r.Prefix, DefaultPrefix), "/") + "/"
	r.Lease = (cmp.Or(r.Lease, DefaultLease) + time.Second - 1).Truncate(time.Second)
	r.Wait = cmp.Or(r.Wait, roster.DefaultWait)
	return r
}

func (r Registry) name() string {
	return fmt.Sprintf("etcd at %s (under %s)", strings.Join(r.Endpoints, ","), r.Prefix)
}

// Discover returns a discovery of so many tasks of each job. With no counts it
// takes every task that comes, and waits only for the first.
func (r Registry) Discover(counts map[string]int) cluster.Discovery {
	r = r.withDefaults()
	return roster.Discover(r.name(), r.watch, counts, r.Wait)
}

func (r Registry) watch(ctx context.Context, report func([]roster.Claim)) error {
	client, err := r.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		claims, revision, err := r.list(ctx, client)
		if err == nil {
			report(claims)
		} else if ctx.Err() == nil {
			r.Log.Warn().Err(err).Msg("can't read the cluster from etcd")
		}
		awaitChange(ctx, client, r.Prefix, revision, requestTimeout, clientv3.WithPrefix())
		if ctx.Err() != nil {
			return err
		}
	}
}

func (r Registry) list(ctx context.Context, client *connection) (claims []roster.Claim, revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listed, err := client.Get(ctx, r.Prefix, clientv3.WithPrefix())
	if err != nil {
		return nil, 0, client.explain(err)
	}
	for _, entry := range listed.Kvs {
		if claim, ok := roster.Parse(string(entry.Key[len(r.Prefix):]), string(entry.Value)); ok {
			claims = append(claims, claim)
		}
	}
	return claims, listed.Header.Revision, nil
}
