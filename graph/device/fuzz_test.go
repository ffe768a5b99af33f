package device_test

import (
	"testing"

	"github.com/tensortroupe/troupe/graph/device"
)

func FuzzANameThatParsesPrintsAsItself(f *testing.F) {
	for _, seed := range []string{"/job:worker/replica:0/task:1/device:CPU:0", "/gpu:1", "/job:*/device:GPU:*", "CPU:0", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := device.Parse(text); err == nil {
			if again, err := device.Parse(name.String()); err != nil || again != name {
				t.Errorf("%q prints as %q, which gives %q and %v", text, name, again, err)
			}
		}
	})
}
