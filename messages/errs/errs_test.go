package errs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

func TestCodeOfAnyError(t *testing.T) {
	for err, want := range map[error]string{
		nil:                      "OK",
		io.EOF:                   "UNKNOWN",
		context.Canceled:         "CANCELLED",
		context.DeadlineExceeded: "DEADLINE_EXCEEDED",
		fs.ErrPermission:         "PERMISSION_DENIED",
		&fs.PathError{Op: "open", Err: fs.ErrNotExist}:        "NOT_FOUND",
		fmt.Errorf("loading: %w", errs.Invalid("bad")):        "INVALID_ARGUMENT",
		errs.New(codes.DataLoss, "shard: %w", fs.ErrNotExist): "DATA_LOSS",
		errs.New(codes.Aborted, "%w", errs.Invalid("inner")):  "ABORTED",
	} {
		if got := errs.CodeName(errs.Code(err)); got != want {
			t.Errorf("%v has code %s, want %s", err, got, want)
		}
	}
}

func TestMessageFollowsThePlace(t *testing.T) {
	for want, err := range map[string]errs.Error{
		`bad`:                           {Message: "bad"},
		`node "a" (Add): bad`:           {Message: "bad", Node: "a", Op: "Add"},
		`on /cpu:0: bad`:                {Message: "bad", Device: "/cpu:0"},
		`node "a" (Add) on /cpu:0: bad`: {Message: "bad", Node: "a", Op: "Add", Device: "/cpu:0"},
	} {
		if got := err.Error(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestContextErrorsMatchByCode(t *testing.T) {
	for _, code := range []codes.Code{codes.Canceled, codes.DeadlineExceeded, codes.Aborted} {
		remote := &errs.Error{Code: code}
		if errors.Is(remote, context.Canceled) != (code == codes.Canceled) ||
			errors.Is(remote, context.DeadlineExceeded) != (code == codes.DeadlineExceeded) {
			t.Errorf("%v matches the wrong errors of package context", code)
		}
	}
}

func TestAtNodeKeepsTheInnermostNodeAndTheCause(t *testing.T) {
	original := errs.New(codes.DataLoss, "reading: %w", io.EOF)
	err := errs.AtNode(errs.AtNode(original, "inner", "Restore"), "outer", "Call")
	if err.Error() != `node "inner" (Restore): reading: EOF` || err.Code != codes.DataLoss {
		t.Errorf("got %v (%v)", err, err.Code)
	}
	if !errors.Is(err, original) || !errors.Is(err, io.EOF) {
		t.Error("a cause was lost")
	}
	if original.Error() != "reading: EOF" {
		t.Errorf("the original became %v", original)
	}
}

func TestFromKeepsAWrappersText(t *testing.T) {
	err := errs.From(fmt.Errorf("feed x: %w", errs.Invalid("rank %d", 3)))
	if err.Message != "feed x: rank 3" || err.Code != codes.InvalidArgument {
		t.Errorf("got %v (%v)", err, err.Code)
	}
}

func TestCodeNamesAreThoseThatGRPCParses(t *testing.T) {
	for want := range codes.Unauthenticated + 1 {
		var got codes.Code
		if err := got.UnmarshalJSON([]byte(`"` + errs.CodeName(want) + `"`)); err != nil || got != want {
			t.Errorf("%v is called %s, which is %v (%v)", want, errs.CodeName(want), got, err)
		}
	}
	if got := errs.CodeName(17); got != "17" {
		t.Errorf("an unknown code is called %s", got)
	}
}
