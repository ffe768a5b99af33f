package status_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/status"
)

// promised has every field. Scripts depend on it, so it may only grow.
const promised = `{"tasks": [
	{"name": "a", "address": "a:1", "error": {"code": "UNAVAILABLE", "message": "m"}},
	{"name": "b", "address": "b:1", "status": {
		"name": "b", "started": "2026-01-01T00:00:00Z", "time": "2026-01-01T00:00:01.5Z", "draining": false, "devices": ["d"],
		"counts": {"actors": 1, "keys": 2, "handles": 3, "peers": 4, "steps": 5, "steps_begun": 6, "failures": {"INTERNAL": 7}},
		"memory": {"heap_bytes": 1, "system_bytes": 2, "limit_bytes": 0},
		"peers": [{"task": "a", "address": "a:1", "dialled": true, "state": "up"}],
		"steps": [{"id": "s", "state": "running", "coordinator": "a", "devices": ["d"], "waiting_for": [{"key": "k", "from": "e", "to": "d", "iteration": 0}]}],
		"handles": [{"id": "h", "state": "ready", "type": "int32[]", "bytes": 4}],
		"failures": [{"time": "2026-01-01T00:00:01Z", "what": "step", "step": "s",
			"cause": {"code": "INTERNAL", "message": "m", "task": "b", "device": "d", "node": "n", "op": "o"}}],
		"tree": {"kind": "task", "name": "b", "children": [{"kind": "peer", "state": "up"}], "omitted": 1}}}]}`

func TestTheJSONKeepsItsPromise(t *testing.T) {
	var all status.Cluster
	expect.OK(t, json.Unmarshal([]byte(promised), &all))
	text, err := json.Marshal(all)
	expect.OK(t, err)
	expect.Equal(t, "the JSON", string(text), strings.Join(strings.Fields(promised), ""))
}
