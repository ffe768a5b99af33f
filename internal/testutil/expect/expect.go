// Package expect holds the checks that the tests of several layers share.
package expect

import (
	"reflect"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

// OK ends the test if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected %v: %v", errs.Code(err), err)
	}
}

// Error checks that there is an error, with this code and all these phrases.
func Error(t testing.TB, err error, code codes.Code, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, want %v with %q", code, phrases)
		return
	}
	if got := errs.Code(err); got != code {
		t.Errorf("got %v, want %v: %v", got, code, err)
	}
	Contains(t, err.Error(), phrases...)
}

// Contains checks that a text has all these phrases.
func Contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from: %s", phrase, text)
		}
	}
}

// Equal checks that two values are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
