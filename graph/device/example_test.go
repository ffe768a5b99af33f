package device_test

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/device"
)

func ExampleParse() {
	requested, err := device.Parse("/job:worker/cpu:1")
	if err != nil {
		panic(err)
	}
	fmt.Println(requested.Merge(device.Task("worker", 2)))
	fmt.Println(requested.Matches(device.Task("ps", 0)))
	// Output:
	// /job:worker/replica:0/task:2/device:CPU:1 true
	// false
}
