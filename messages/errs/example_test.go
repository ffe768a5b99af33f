package errs_test

import (
	"errors"
	"fmt"

	"github.com/tensortroupe/troupe/messages/errs"
)

func Example() {
	var err error = errs.AtNode(errs.Invalid("index %d is out of range", 7), "embedding", "GatherV2")
	err = fmt.Errorf("request 12: %w", err)

	fmt.Println(errs.CodeName(errs.Code(err)))
	if cause, ok := errors.AsType[*errs.Error](err); ok {
		fmt.Println(cause.Node, cause.Op, cause.Message)
	}
	// Output:
	// INVALID_ARGUMENT
	// embedding GatherV2 index 7 is out of range
}
