// Package errs defines Troupe's errors. Each has one of gRPC's codes, the one
// that TensorFlow gives for the same fault, and says where it happened.
package errs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
)

// Error is a failure with a code and, where they are known, the node, device
// and task at which it happened. Find it with [errors.As].
type Error struct {
	Code    codes.Code
	Message string
	Node    string // the node's name
	Op      string // the node's op
	Device  string // a full device name, which includes the task
	Task    string

	cause error
}

// New returns an error with a code. The format may wrap another error with %w.
func New(code codes.Code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: err}
}

// Invalid returns an INVALID_ARGUMENT error, the commonest kind.
func Invalid(format string, args ...any) error {
	return New(codes.InvalidArgument, format, args...)
}

// Error returns the message, after the place if there is one.
func (e *Error) Error() string {
	var place []string
	if e.Node != "" {
		place = append(place, fmt.Sprintf("node %q (%s)", e.Node, e.Op))
	}
	if e.Device != "" {
		place = append(place, "on "+e.Device)
	}
	if len(place) == 0 {
		return e.Message
	}
	return strings.Join(place, " ") + ": " + e.Message
}

// Unwrap returns the error that this one was made from. Only the fields cross
// the network, so it is nil for an error from another task.
func (e *Error) Unwrap() error { return e.cause }

// Is matches the errors of package context by code, whichever task they came from.
func (e *Error) Is(target error) bool {
	return target == context.Canceled && e.Code == codes.Canceled ||
		target == context.DeadlineExceeded && e.Code == codes.DeadlineExceeded
}

// From returns a new Error that describes err, which must not be nil. The
// caller may fill in its place.
func From(err error) *Error {
	if e, ok := err.(*Error); ok { //nolint:errorlint // A wrapper's text must be kept.
		described := *e
		described.cause = e
		return &described
	}
	return &Error{Code: Code(err), Message: err.Error(), cause: err}
}

// AtNode returns err with its node filled in, unless it names one already.
func AtNode(err error, node, op string) *Error {
	e := From(err)
	if e.Node == "" {
		e.Node, e.Op = node, op
	}
	return e
}

// Code returns the code of any error: OK for nil, and UNKNOWN for one that
// neither Troupe, a context nor a file system made.
func Code(err error) codes.Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	switch {
	case err == nil:
		return codes.OK
	case errors.Is(err, context.Canceled):
		return codes.Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return codes.DeadlineExceeded
	case errors.Is(err, fs.ErrNotExist):
		return codes.NotFound
	case errors.Is(err, fs.ErrPermission):
		return codes.PermissionDenied
	}
	return codes.Unknown
}

// CodeName returns a code as TensorFlow spells it, such as "INVALID_ARGUMENT".
func CodeName(code codes.Code) string {
	if uint(code) >= uint(len(codeNames)) {
		return strconv.Itoa(int(int32(code)))
	}
	return codeNames[code]
}

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED",
	"FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}
