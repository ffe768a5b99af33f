package actors_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/actors"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

type table struct {
	*world
	*actors.Buffers
	loan actors.Loan
}

// visit is a call of Provide or Consume.
type visit struct {
	ended bool
	hook  *actors.Hook
	err   error
}

func newTable(t *testing.T) *table {
	w := newWorld(t, 1, 0)
	buffers, err := w.client.NewBuffers()
	expect.OK(t, err)
	return &table{w, buffers, actors.Loan{Tensor: tensor.Of([]float32{1, 2}), Device: "cpu", DeviceContext: new(int), AllocatorAttributes: new(int)}}
}

// settle lets all happen that can.
func (b *table) settle() { b.Sleep(time.Second) }

func (b *table) visit(call func(*visit)) *visit {
	v := new(visit)
	b.Spawn(func() {
		call(v)
		v.ended = true
	})
	b.settle()
	return v
}

func (b *table) provide(ctx context.Context, key string) *visit {
	return b.visit(func(v *visit) { v.err = b.Provide(ctx, key, b.loan) })
}

func (b *table) consume(ctx context.Context, key string) *visit {
	return b.visit(func(v *visit) { v.hook, v.err = b.Consume(ctx, key, b.client.Incarnation()) })
}

// expectHandOver checks that the consumer has the very loan, and that only its release lets the producer go.
func (b *table) expectHandOver(producer, consumer *visit) {
	b.t.Helper()
	expect.OK(b.t, consumer.err)
	expect.Equal(b.t, "whether the consumer has the same objects", consumer.hook.Loan == b.loan, true)
	expect.Equal(b.t, "whether the producer has gone on", producer.ended, false)
	consumer.hook.Release()
	b.settle()
	expect.Equal(b.t, "whether the producer has gone on", producer.ended, true)
	expect.OK(b.t, producer.err)
	expect.Equal(b.t, "keys", b.client.Stats().Keys, 0)
}

func TestAProducerThatComesFirstWaitsUntilItsLoanIsReleased(t *testing.T) {
	b := newTable(t)
	producer := b.provide(t.Context(), "k")
	expect.Equal(t, "whether it has ended, and the keys", []any{producer.ended, b.client.Stats().Keys}, []any{false, 1})
	b.expectHandOver(producer, b.consume(t.Context(), "k"))
}

func TestAConsumerThatComesFirstWaitsForTheLoan(t *testing.T) {
	b := newTable(t)
	consumer := b.consume(t.Context(), "k")
	expect.Equal(t, "whether it has ended", consumer.ended, false)
	b.expectHandOver(b.provide(t.Context(), "k"), consumer)
}

func TestASecondProducerOrConsumerIsRefusedAndTheFirstStays(t *testing.T) {
	b := newTable(t)
	producer := b.provide(t.Context(), "k")
	expect.Error(t, b.provide(t.Context(), "k").err, codes.AlreadyExists, `"k"`, "producer")
	b.expectHandOver(producer, b.consume(t.Context(), "k"))
	consumer := b.consume(t.Context(), "j")
	expect.Error(t, b.consume(t.Context(), "j").err, codes.AlreadyExists, `"j"`, "consumer")
	b.expectHandOver(b.provide(t.Context(), "j"), consumer)
}

func TestClosingATableTellsThoseWhoWait(t *testing.T) {
	b := newTable(t)
	consumer, producer := b.consume(t.Context(), "k"), b.provide(t.Context(), "j")
	b.Close()
	b.settle()
	for _, v := range []*visit{consumer, producer, b.consume(t.Context(), "later")} {
		expect.Error(t, v.err, codes.Aborted, "closed")
		expect.Equal(t, "whether it has a hook", v.hook != nil, false)
	}
}

var errCause = errors.New("the abort's own error")

func expectCause(t *testing.T, visits ...*visit) {
	t.Helper()
	for _, v := range visits {
		if v.err != errCause { //nolint:errorlint // It must be unchanged, not wrapped.
			t.Errorf("got %v", v.err)
		}
	}
}

func TestAnAbortFailsThoseWhoWaitButSparesAHookHandedOut(t *testing.T) {
	b := newTable(t)
	lender, borrower := b.provide(t.Context(), "lent"), b.consume(t.Context(), "lent")
	consumer, producer := b.consume(t.Context(), "k"), b.provide(t.Context(), "j")
	b.Abort(errCause)
	b.settle()
	expectCause(t, consumer, producer)
	b.expectHandOver(lender, borrower)
}

func TestAbortingAnEmptyTableDoesNothingElse(t *testing.T) {
	b := newTable(t)
	before := b.client.Stats()
	b.Abort(errCause)
	b.settle()
	expect.Equal(t, "what is alive", b.client.Stats(), before)
}

func TestAfterAnAbortEveryoneGetsItsErrorAtOnce(t *testing.T) {
	b := newTable(t)
	b.Abort(errCause)
	b.Abort(errors.New("a later one"))
	expectCause(t, b.provide(t.Context(), "k"), b.consume(t.Context(), "k"))
}

func TestAConsumerWithAStaleIncarnationIsRefused(t *testing.T) {
	b := newTable(t)
	producer := b.provide(t.Context(), "k")
	_, err := b.Consume(t.Context(), "k", b.client.Incarnation()+1)
	expect.Error(t, err, codes.FailedPrecondition, "restarted")
	b.expectHandOver(producer, b.consume(t.Context(), "k"))
}

func TestCancellingEndsOneKeysWaitAndUndoesNoHandOver(t *testing.T) {
	b := newTable(t)
	ctx, cancel := context.WithCancel(t.Context())
	lender, borrower := b.provide(ctx, "lent"), b.consume(ctx, "lent")
	consumer, producer, other := b.consume(ctx, "k"), b.provide(ctx, "j"), b.consume(t.Context(), "other")
	cancel()
	b.settle()
	for _, v := range []*visit{consumer, producer, b.consume(ctx, "late"), b.provide(ctx, "late")} {
		expect.Error(t, v.err, codes.Canceled)
	}
	b.expectHandOver(b.provide(t.Context(), "other"), other)
	b.expectHandOver(lender, borrower)
}
