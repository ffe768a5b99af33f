package cache

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/sched"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// recorder is a cache whose values are their keys. It logs "+a" for making a, and "-a" for freeing it.
type recorder struct {
	*Cache[string]
	log string
}

func newRecorder(maxIdle int) *recorder {
	r := new(recorder)
	r.Cache = New(sched.System{}, maxIdle, func(value string) { r.log += "-" + value })
	return r
}

func (r *recorder) acquire(t *testing.T, key string) *Entry[string] {
	e, err := r.Acquire(t.Context(), []byte(key), func() (string, error) {
		r.log += "+" + key
		return key, nil
	})
	expect.OK(t, err)
	return e
}

func TestTheLeastRecentlyUsedIdleValueIsEvicted(t *testing.T) {
	r := newRecorder(2)
	r.acquire(t, "x")
	for _, key := range "abacabx" {
		r.Release(r.acquire(t, string(key)))
	}
	expect.Equal(t, "the log", r.log, "+x+a+b+c-b+b-c")
	expect.Equal(t, "the values", r.Values(), []string{"a", "b", "x"})
}

func TestAnEvictedValueIsFreedByItsLastUser(t *testing.T) {
	r := newRecorder(2)
	first, second := r.acquire(t, "a"), r.acquire(t, "a")
	r.Release(r.acquire(t, "b"))
	r.Evict(func(value string) bool { return value == "a" })
	expect.Equal(t, "whether it can be retained", r.Retain(first), false)
	r.Release(first)
	expect.Equal(t, "the log", r.log, "+a+b")
	r.Release(second)
	r.Clear()
	expect.Equal(t, "the log", r.log, "+a+b-a-b")
}

func TestAWaiterTriesAgainAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, fail := newRecorder(1), make(chan error)
		go func() {
			_, err := r.Acquire(t.Context(), []byte("a"), func() (string, error) { return "", <-fail })
			expect.Error(t, err, codes.Unknown, "no luck")
		}()
		synctest.Wait()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := r.Acquire(ended, []byte("a"), nil)
		expect.Error(t, err, codes.Canceled, "while waiting for another call")
		go r.acquire(t, "a")
		synctest.Wait()
		expect.Equal(t, "the log while the first call runs", r.log, "")
		fail <- errors.New("no luck")
		synctest.Wait()
		expect.Equal(t, "the log", r.log, "+a")
	})
}

func TestCloseWaitsForUsersAndRefusesNewOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, closed := newRecorder(1), make(chan bool, 1)
		e := r.acquire(t, "a")
		go func() {
			r.Close(errors.New("closed"))
			closed <- true
		}()
		synctest.Wait()
		_, err := r.Acquire(t.Context(), []byte("a"), nil)
		expect.Error(t, err, codes.Unknown, "closed")
		expect.Equal(t, "whether it can be retained, and Close has returned", [2]bool{r.Retain(e), len(closed) > 0}, [2]bool{})
		r.Release(e)
		<-closed
	})
}
