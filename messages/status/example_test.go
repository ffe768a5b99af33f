package status_test

import (
	"encoding/json"
	"fmt"

	"github.com/tensortroupe/troupe/messages/status"
)

// A program reads what "troupe status --json" prints.
func ExampleCluster() {
	const printed = `{"tasks": [
		{"name": "/job:worker/replica:0/task:0", "status": {"counts": {"steps": 2}}},
		{"name": "/job:worker/replica:0/task:1", "error": {"code": "UNAVAILABLE", "message": "it did not answer"}}
	]}`
	var cluster status.Cluster
	if err := json.Unmarshal([]byte(printed), &cluster); err != nil {
		panic(err)
	}
	for _, task := range cluster.Tasks {
		if task.Error != nil {
			fmt.Println(task.Name, task.Error)
		} else {
			fmt.Println(task.Name, "runs", task.Status.Counts.Steps, "steps")
		}
	}
	// Output:
	// /job:worker/replica:0/task:0 runs 2 steps
	// /job:worker/replica:0/task:1 UNAVAILABLE: it did not answer
}
