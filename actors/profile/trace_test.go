package profile_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/actors/profile"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestATraceGivesEventsThatOverlapThreadsOfTheirOwn(t *testing.T) {
	p := profile.Profile{
		Kernels: []profile.Kernel{
			{Task: "/b", Device: "/b/device:CPU:0", Node: `"x"`, Op: "Neg", Start: 0, Duration: 1500},
			{Task: "/b", Device: "/b/device:CPU:0", Node: "y", Op: "Abs", Start: 1000, Duration: 2000},
			{Task: "/b", Device: "/b/device:CPU:0", Node: "z", Op: "Exp", Start: 2000, Duration: 1},
		},
		Transfers: []profile.Transfer{{From: "/b", To: "/a", Key: "fetches", Step: "s", Bytes: 4, Start: 4000, Duration: 0}},
	}
	var trace strings.Builder
	expect.OK(t, p.WriteTrace(&trace))
	expect.Equal(t, "the trace", trace.String(), `{"displayTimeUnit":"ns","traceEvents":[
{"name":"process_name","ph":"M","pid":1,"args":{"name":"/a"}},
{"name":"process_name","ph":"M","pid":2,"args":{"name":"/b"}},
{"name":"thread_name","ph":"M","pid":2,"tid":3,"args":{"name":"CPU:0"}},
{"name":"Neg","cat":"kernel","ph":"X","pid":2,"tid":3,"ts":0.000,"dur":1.500,"args":{"node":"\"x\""}},
{"name":"thread_name","ph":"M","pid":2,"tid":4,"args":{"name":"CPU:0"}},
{"name":"Abs","cat":"kernel","ph":"X","pid":2,"tid":4,"ts":1.000,"dur":2.000,"args":{"node":"y"}},
{"name":"Exp","cat":"kernel","ph":"X","pid":2,"tid":3,"ts":2.000,"dur":0.001,"args":{"node":"z"}},
{"name":"thread_name","ph":"M","pid":1,"tid":5,"args":{"name":"from /b"}},
{"name":"fetches","cat":"transfer","ph":"X","pid":1,"tid":5,"ts":4.000,"dur":0.000,"args":{"bytes":4,"step":"s"}}
]}
`)

	trace.Reset()
	expect.OK(t, new(profile.Profile).WriteTrace(&trace))
	expect.Equal(t, "whether an empty one is JSON", json.Valid([]byte(trace.String())), true)
}
