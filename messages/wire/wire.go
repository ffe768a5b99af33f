// Package wire holds the messages that Troupe's tasks send to each other.
package wire

import (
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

// Protocol is the version of these messages. Tasks of different versions refuse each other.
const Protocol = 2

// Failure returns the form in which an error crosses the network.
func Failure(err error) *Failed {
	e := errs.From(err)
	return &Failed{Code: uint32(e.Code), Message: []byte(e.Message), Node: e.Node, Op: e.Op, Device: e.Device, Task: e.Task}
}

// Err returns the error that was sent.
func (f *Failed) Err() error {
	code := codes.Code(f.GetCode())
	if code == codes.OK {
		code = codes.Unknown
	}
	return &errs.Error{Code: code, Message: string(f.GetMessage()), Node: f.GetNode(), Op: f.GetOp(), Device: f.GetDevice(), Task: f.GetTask()}
}

// IgnoreDeadLetterLogging keeps Proto.Actor from writing a tensor's bytes to the application's log.
func (*Piece) IgnoreDeadLetterLogging() {}
