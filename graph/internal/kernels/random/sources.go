package random

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The values of an alg input.
const (
	algPhilox   = 1
	algThreeFry = 2
	algAuto     = 3
)

// source returns the generator for one call, which may use so many blocks of it.
type source func(c *op.Context, blocks int) (philox, error)

// stream is a seeded node's place in its sequence. It is a resource, so that the
// node draws on from there in whichever of a client's programs it runs next.
type stream struct{ used atomic.Uint64 }

// ReplacesLost implements [op.Replacement]. The lost place is unknown, so it goes far ahead rather than repeat numbers.
func (s *stream) ReplacesLost(error) { s.used.Store(unknownPosition) }

// unknownPosition marks a position that the first draw will choose at random.
const unknownPosition = math.MaxUint64

// fromAttrs is the source of a stateful op. Without seeds, each call has fresh ones.
func fromAttrs(n *op.Node) source {
	start := philox{key: uint64(n.Int("seed")), high: uint64(n.Int("seed2"))}
	if start == (philox{}) {
		return unseeded
	}
	// Nodes of different graphs may have one name.
	name := fmt.Sprintf("%s/%s/%d/%d", n.Name, n.Def.Proto.GetName(), start.key, start.high)
	return func(c *op.Context, blocks int) (philox, error) {
		s, err := op.Resource(c, tensor.Handle{Device: c.Device, Container: op.RandomContainer, Name: name}, func() *stream { return new(stream) })
		if err != nil {
			return philox{}, err
		}
		if s.used.Load() == unknownPosition {
			s.used.CompareAndSwap(unknownPosition, c.Random()>>1)
		}
		return start.skipped(s.used.Add(uint64(blocks)) - uint64(blocks)), nil
	}
}

// unseeded asks the task, so that a simulation can replay what it drew.
func unseeded(c *op.Context, _ int) (philox, error) {
	draw := c.Random
	if draw == nil {
		draw = rand.Uint64
	}
	return philox{key: draw(), high: draw()}, nil
}

// fromSeed is the source of an op that has an input named seed.
func fromSeed(n *op.Node) source {
	at, _, _ := n.InputRange("seed")
	return func(c *op.Context, _ int) (philox, error) { return scramble(c.Inputs[at]) }
}

// scramble makes a key and a counter of a seed, so that close seeds give unrelated numbers.
func scramble(seed *tensor.Tensor) (philox, error) {
	if !seed.Shape().Equal(tensor.Shape{2}) {
		return philox{}, errs.Invalid("seed must have shape [2], but has %v", seed.Shape())
	}
	var room [2]int
	pair := kernelutil.AppendInts(room[:0], seed)
	mixer := philox{key: 0x02461e29_3ec8f720, low: uint64(pair[0]), high: uint64(pair[1])}
	mixed := mixer.next()
	return philox{key: join(mixed[0], mixed[1]), high: join(mixed[2], mixed[3])}, nil
}

// fromKey is the source of an op whose second to fourth inputs are a key, a counter and an algorithm.
func fromKey(*op.Node) source {
	return func(c *op.Context, _ int) (philox, error) {
		key, counter := c.Inputs[1], c.Inputs[2]
		if !key.Shape().Equal(tensor.Shape{1}) {
			return philox{}, errs.Invalid("key must have shape [1], but has %v", key.Shape())
		}
		if err := checkAlgorithm(c.Inputs[3], codes.InvalidArgument); err != nil {
			return philox{}, err
		}
		if counter.Rank() != 1 || counter.Size() < 2 {
			return philox{}, errs.Invalid("counter must be a vector of at least 2 numbers, but has shape %v", counter.Shape())
		}
		halves := tensor.MustData[uint64](counter)
		return philox{key: tensor.MustData[uint64](key)[0], low: halves[0], high: halves[1]}, nil
	}
}

// checkAlgorithm takes the code with which an op refuses ThreeFry, which TensorFlow has only under XLA.
func checkAlgorithm(input *tensor.Tensor, refusal codes.Code) error {
	alg, err := kernelutil.Int(input, "alg")
	if err != nil || alg == algPhilox || alg == algAuto {
		return err
	}
	if alg != algThreeFry {
		refusal = codes.InvalidArgument
	}
	return errs.New(refusal, "there is no kernel for alg %d; use %d (Philox) or %d (automatic)", alg, algPhilox, algAuto)
}

// Snapshot returns the place of a seeded op in its sequence, or nil if the resource is not one.
func Snapshot(resource any) []*tensor.Tensor {
	s, ok := resource.(*stream)
	if !ok {
		return nil
	}
	return []*tensor.Tensor{tensor.Scalar(s.used.Load())}
}

// Restore makes a resource of a [Snapshot].
func Restore(_ *op.Context, _ string, parts []*tensor.Tensor) (any, error) {
	used, err := kernelutil.Scalar[uint64](parts[0], "a random op's counter")
	s := new(stream)
	s.used.Store(used)
	return s, err
}
