package main

import (
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/internal/testutil/etcdtest"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestMembersThatMeetInEtcdReadADigit(t *testing.T) {
	if race.Enabled {
		t.Skip("Proto.Actor's remote and cluster have data races of their own")
	}
	var out strings.Builder
	expect.OK(t, run(t.Context(), etcdtest.Start(t).Endpoint, "../../testdata", &out))
	expect.Equal(t, "the output", out.String(), "Scattered over 3 members, the model sees a 0\n")
}
