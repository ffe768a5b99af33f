package main

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestTheAcceleratorRunsTheFusedOpAndTheCPUTheRest(t *testing.T) {
	var out strings.Builder
	expect.OK(t, run(t.Context(), &out))
	expect.Equal(t, "output", out.String(), "CPU runs Sqrt _Retval _Recv\nFMA runs MulAdd _Arg _Send\ny = [0 0.375 0.9375]\n")
}
