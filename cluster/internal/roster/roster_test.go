package roster

import (
	"context"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// replay reports lists such as "w/0=a:1 w/1=b:1" in turn, and returns the clusters that a client is given.
func replay(t *testing.T, counts map[string]int, lists ...string) (specs []cluster.Spec, err error) {
	watch := func(_ context.Context, report func([]Claim)) error {
		for _, list := range lists {
			var claims []Claim
			for entry := range strings.FieldsSeq(list) {
				task, address, _ := strings.Cut(entry, "=")
				if claim, ok := Parse(task, address); ok {
					claims = append(claims, claim)
				}
			}
			report(claims)
		}
		return nil
	}
	err = Discover("the script", watch, counts, time.Hour)(t.Context(), func(spec cluster.Spec) { specs = append(specs, spec) })
	return specs, err
}

func TestWhatAClientSeesAsClaimsComeAndGo(t *testing.T) {
	two := map[string]int{"w": 2}
	for name, test := range map[string]struct {
		counts map[string]int
		lists  []string
		want   []cluster.Spec
	}{
		"it waits for all at once": {two, []string{"w/0=x:1", "w/1=b:1", "w/0=a:1 w/1=b:1"}, []cluster.Spec{{"w": {"a:1", "b:1"}}}},
		"it ignores other tasks":   {two, []string{"w/0=a:1 w/1=b:1 w/2=c:1", "w/0=a:1 w/1=b:1 ps/0=d:1"}, []cluster.Spec{{"w": {"a:1", "b:1"}}}},
		"lost claims change nothing": {
			two, []string{"w/0=a:1 w/1=b:1", "", "w/1=b:1", "w/0=a:1 w/1=b:1"}, []cluster.Spec{{"w": {"a:1", "b:1"}}},
		},
		"a successor waits for its rival to go": {
			two, []string{"w/0=a:1 w/1=b:1", "w/1=x:1 w/1=b:1", "w/1=c:1 w/1=c:1"}, []cluster.Spec{{"w": {"a:1", "b:1"}}, {"w": {"a:1", "c:1"}}},
		},
		"an address passes to another task": {
			two, []string{"w/0=a:1 w/1=b:1", "w/0=a:1 w/1=a:1", "w/1=a:1"}, []cluster.Spec{{"w": {"a:1", "b:1"}}, {"w": {"", "a:1"}}},
		},
		"without counts it takes all": {
			nil, []string{"", "w/1=b:1", "ps/0=a:1"}, []cluster.Spec{{"w": {"", "b:1"}}, {"w": {"", "b:1"}, "ps": {"a:1"}}},
		},
		"it skips rubbish": {
			nil, []string{"w=a:1 w/x=a:2 w/-1=a:3 w/01=a:4 w/99999999=a:5 9/0=a:6 w/2=nowhere w/3= w/0=b:1"}, []cluster.Spec{{"w": {"b:1"}}},
		},
	} {
		got, err := replay(t, test.counts, test.lists...)
		expect.OK(t, err)
		expect.Equal(t, name, got, test.want)
	}
}

func TestAnIncompleteClusterSaysWhatItLacks(t *testing.T) {
	_, err := replay(t, map[string]int{"w": 3}, "w/0=a:1 w/2=b:1 w/2=c:1")
	expect.Error(t, err, codes.Unavailable, `the script has no registration, or more than one, for "/job:w/replica:0/task:1", "/job:w/replica:0/task:2"`)
	_, err = replay(t, nil, "")
	expect.Error(t, err, codes.Unavailable, "any task")
	_, err = replay(t, nil)
	expect.Error(t, err, codes.Unavailable, "did not answer")
	_, err = replay(t, map[string]int{"w": 1 << 30})
	expect.Error(t, err, codes.InvalidArgument, "from 1 to 65536 tasks")
}
