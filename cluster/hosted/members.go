package hosted

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/cluster/internal/roster"
)

const kindPrefix = "troupe/"

// Kind returns a kind by which a member says that it hosts a task. Members have
// random ids, and their kinds are all else that every provider passes on.
func Kind(job string, task int) *protocluster.Kind {
	name := kindPrefix + roster.Task{Job: job, Index: task}.String()
	return protocluster.NewKind(name, actor.PropsFromFunc(func(actor.Context) {}))
}

// Discover returns a discovery of so many tasks of each job, among the members that
// have a [Kind]. With no counts it takes every task that comes, and waits only for
// the first. A wait of zero means 10 s.
func Discover(c *protocluster.Cluster, counts map[string]int, wait time.Duration) cluster.Discovery {
	watch := func(ctx context.Context, report func([]roster.Claim)) error {
		changed := make(chan struct{}, 1)
		events := c.ActorSystem.EventStream
		defer events.Unsubscribe(events.Subscribe(func(event any) {
			if _, ok := event.(*protocluster.ClusterTopology); ok {
				select {
				case changed <- struct{}{}:
				default:
				}
			}
		}))
		for {
			report(claimsOf(c.MemberList.Members().Members()))
			select {
			case <-changed:
			case <-ctx.Done():
				return nil
			}
		}
	}
	source := fmt.Sprintf("Proto.Actor's cluster %q", c.Config.Name)
	return roster.Discover(source, watch, counts, cmp.Or(wait, roster.DefaultWait))
}

func claimsOf(members protocluster.Members) (claims []roster.Claim) {
	for _, member := range members {
		for _, kind := range member.GetKinds() {
			task, isOurs := strings.CutPrefix(kind, kindPrefix)
			if claim, ok := roster.Parse(task, member.Address()); isOurs && ok {
				claims = append(claims, claim)
			}
		}
	}
	return claims
}
