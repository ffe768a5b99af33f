package wire_test

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/tensortroupe/troupe/messages/wire"
)

// An error keeps its meaning on another task.
func ExampleFailure() {
	sent, err := proto.Marshal(wire.Failure(context.DeadlineExceeded))
	if err != nil {
		panic(err)
	}
	received := new(wire.Failed)
	if err := proto.Unmarshal(sent, received); err != nil {
		panic(err)
	}
	fmt.Println(errors.Is(received.Err(), context.DeadlineExceeded))
	// Output: true
}
