package wording_test

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/wording"
)

func descend(depth int) {
	if depth == 0 {
		panic("the bottom")
	}
	descend(depth - 1)
}

func TestAPanicIsToldByItsValueAndItsInnermostCalls(t *testing.T) {
	defer func() {
		lines := strings.Split(wording.Panic(recover()), "\n")
		expect.Equal(t, "the first lines", lines[:2], []string{"the bottom", "\tin wording_test.descend (panic_test.go:13)"})
		expect.Equal(t, "the number of lines", len(lines), 13)
	}()
	descend(100)
}
