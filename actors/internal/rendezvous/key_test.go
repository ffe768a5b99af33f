package rendezvous_test

import (
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/tensortroupe/troupe/actors/internal/rendezvous"
	"github.com/tensortroupe/troupe/actors/internal/shell"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestAKeyThatIsStoppedSendsItsReceiptsInOrder(t *testing.T) {
	spawner := &shell.Spawner{Root: actor.NewActorSystem().Root}
	key := spawner.Root.Spawn(spawner.Props("key", new(rendezvous.Key)))
	var acknowledged []uint64
	for _, iteration := range []uint64{2, 0, 1} {
		offer := &rendezvous.Offer{Receipt: func() { acknowledged = append(acknowledged, iteration) }}
		offer.Iteration = iteration
		spawner.Send(key, offer)
	}
	expect.Equal(t, "the receipts while it holds the values", acknowledged, nil)
	spawner.Root.Stop(key)
	expect.Equal(t, "the receipts", acknowledged, []uint64{0, 1, 2})
}
