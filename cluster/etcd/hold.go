package etcd

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster/internal/roster"
	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/messages/errs"
)

// expiryLag is how long after its time etcd may take to end a lease.
const expiryLag = 2 * time.Second

// Hold claims a task's name for the node at an address, and keeps it until the
// context ends. It then gives the name up, and returns nil.
//
// If another node has the name, Hold waits out that node's lease, and fails with
// ALREADY_EXISTS if it is renewed. It fails with UNAVAILABLE if etcd doesn't answer
// at first. Later it outlasts any outage, and claims the name again if it was lost.
func (r Registry) Hold(ctx context.Context, job string, task int, address string) error {
	h := claimant{Registry: r.withDefaults(), claim: roster.Claim{Task: roster.Task{Job: job, Index: task}, Address: address}}
	h.key, h.task = h.Prefix+h.claim.String(), device.Task(job, task)
	err := h.claim.Check()
	if err != nil {
		return err
	}
	if h.client, err = h.connect(); err != nil {
		return err
	}
	defer h.client.Close()
	defer h.release(ctx)
	for lastAnswer := time.Now(); ; {
		revision, err := h.refresh(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			lastAnswer = time.Now()
		case errs.Code(err) == codes.AlreadyExists:
			return err
		case !h.hasHeld && time.Since(lastAnswer) >= h.Wait:
			return errs.New(codes.Unavailable, "%v can't claim its name: %s did not answer in %v: %v", h.task, h.name(), h.Wait, h.client.explain(err))
		default:
			h.otherLeaseEnds = time.Time{} // When etcd comes back, it starts every lease afresh.
			h.Log.Warn().Err(h.client.explain(err)).Stringer("task", h.task).Msg("can't renew the claim in etcd")
		}
		awaitChange(ctx, h.client, h.key, revision, h.Lease/3)
	}
}

// claimant is the state of one call of Hold.
type claimant struct {
	Registry
	claim  roster.Claim
	task   device.Name
	key    string
	client *connection

	lease   clientv3.LeaseID
	hasHeld bool

	otherLease     clientv3.LeaseID
	otherLeaseEnds time.Time // when that lease is sure to be over if its node is dead; zero if no other node has the name
}

// refresh renews the lease, and takes the name if it is free. It returns the revision that it saw.
func (h *claimant) refresh(ctx context.Context) (revision int64, err error) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, min(requestTimeout, h.Wait))
	defer cancel()
	if err := h.renew(ctx); err != nil {
		return 0, err
	}
	found, err := h.client.Get(ctx, h.key)
	if err != nil {
		return 0, err
	}
	if len(found.Kvs) == 0 {
		return found.Header.Revision, h.take(ctx)
	}
	entry := found.Kvs[0]
	switch lease := clientv3.LeaseID(entry.Lease); {
	case lease == h.lease:
		h.hasHeld = true
	case lease != h.otherLease || h.otherLeaseEnds.IsZero():
		otherLease, err := h.client.TimeToLive(ctx, lease)
		if err != nil {
			return 0, err
		}
		h.otherLease, h.otherLeaseEnds = lease, time.Now().Add(time.Duration(otherLease.GrantedTTL)*time.Second+expiryLag)
		h.Log.Info().Stringer("task", h.task).Bytes("holder", entry.Value).Msg("waiting out another node's lease")
	case asked.After(h.otherLeaseEnds):
		return 0, errs.New(codes.AlreadyExists, "%v belongs to the live node at %s, says %s; stop that node, or give this one another task",
			h.task, entry.Value, h.name())
	}
	return found.Header.Revision, nil
}

func (h *claimant) renew(ctx context.Context) error {
	if h.lease != clientv3.NoLease {
		if _, err := h.client.KeepAliveOnce(ctx, h.lease); !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return err
		}
	}
	granted, err := h.client.Grant(ctx, int64(h.Lease/time.Second))
	if err == nil {
		h.lease = granted.ID
	}
	return err
}

// take claims the name, unless another node has just done so.
func (h *claimant) take(ctx context.Context) error {
	taken, err := h.client.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(h.key), "=", 0)).
		Then(clientv3.OpPut(h.key, h.claim.Address, clientv3.WithLease(h.lease))).
		Commit()
	if err == nil && taken.Succeeded {
		h.hasHeld = true
		h.Log.Info().Stringer("task", h.task).Str("address", h.claim.Address).Msg("claimed")
	}
	h.otherLeaseEnds = time.Time{}
	return err
}

// release frees the name at once for a successor.
func (h *claimant) release(ctx context.Context) {
	if h.lease != clientv3.NoLease {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		h.client.Revoke(ctx, h.lease) //nolint:errcheck // The lease runs out anyway.
	}
}
