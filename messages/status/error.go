package status

import (
	"github.com/tensortroupe/troupe/messages/errs"
)

// ErrorOf describes an error, which must not be nil.
func ErrorOf(err error) Error {
	e := errs.From(err)
	return Error{Code: errs.CodeName(e.Code), Message: e.Message, Task: e.Task, Device: e.Device, Node: e.Node, Op: e.Op}
}

// String returns the code, the place and the message.
func (e Error) String() string {
	return e.Code + ": " + (&errs.Error{Message: e.Message, Device: e.Device, Node: e.Node, Op: e.Op}).Error()
}
