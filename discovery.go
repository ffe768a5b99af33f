package troupe

import (
	"cmp"
	"context"

	"github.com/rs/zerolog"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/messages/errs"
)

// WithDiscovery runs models on the tasks that are discovered, instead of on a fixed
// list. [New] waits for them, and the runtime follows them as [Runtime.UpdateCluster] does.
func WithDiscovery(discovery cluster.Discovery) Option {
	return runtimeOption(func(s *settings) { s.discovery = discovery })
}

// newFollowing starts a runtime on the first cluster that is discovered, and hands it the later ones.
func newFollowing(ctx context.Context, s *settings) (*Runtime, error) {
	if s.node.Spec != nil || s.localJobs != nil {
		return nil, errs.Invalid("a runtime can discover its cluster or be given one, but not both")
	}
	following, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	keep := context.AfterFunc(ctx, func() { cancel(ctx.Err()) })
	var (
		rt      *Runtime
		err     error
		started = make(chan struct{})
		ended   = make(chan struct{})
		failure error
	)
	stop := func() { cancel(nil); <-ended }
	go func() {
		defer close(ended)
		failure = s.discovery(following, func(spec cluster.Spec) {
			if rt != nil {
				rt.follow(spec, s.node.Log)
			} else if err == nil && keep() {
				s.node.Spec = spec
				rt, err = start(s)
				close(started)
			}
		})
	}()
	select {
	case <-started:
	case <-ended:
	}
	if rt != nil {
		rt.stopFollowing = stop
		return rt, nil
	}
	keep()
	stop()
	return nil, errs.From(cmp.Or(err, failure, ctx.Err(), errs.Invalid("the discovery ended without finding a cluster")))
}

func (rt *Runtime) follow(spec cluster.Spec, log zerolog.Logger) {
	if err := rt.UpdateCluster(spec); err != nil {
		log.Warn().Err(err).Msg("ignoring a change to the cluster")
	}
}
