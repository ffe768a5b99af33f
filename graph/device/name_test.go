package device_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/device"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func parse(t *testing.T, text string) device.Name {
	t.Helper()
	name, err := device.Parse(text)
	expect.OK(t, err)
	return name
}

func TestOldNewAndPartialSpellingsParse(t *testing.T) {
	for spelled, want := range map[string]string{
		"":                                     "",
		"/":                                    "",
		"/job:a/replica:0/task:0/cpu:1":        "/job:a/replica:0/task:0/device:CPU:1",
		"/job:a/replica:2/task:3/device:GPU:4": "/job:a/replica:2/task:3/device:GPU:4",
		"/gpu:0":                               "/device:GPU:0",
		"/CPU:0":                               "/device:CPU:0",
		"cpu:0":                                "/device:CPU:0",
		"/device:CPU:1":                        "/device:CPU:1",
		"/device:cpu:1":                        "/device:CPU:1",
		"/device:TPU_SYSTEM:0":                 "/device:TPU_SYSTEM:0",
		"/device:CPU":                          "/device:CPU:*",
		"/device:*:2":                          "/device:*:2",
		"/job:a/task:1":                        "/job:a/task:1",
		"/task:1/job:a_2":                      "/job:a_2/task:1",
		"/job:*/replica:*/task:*/device:*:*":   "",
	} {
		name := parse(t, spelled)
		expect.Equal(t, spelled, name.String(), want)
		expect.Equal(t, "reading back "+want, parse(t, want), name)
	}
}

func TestBadNamesAreRefusedWithTheRightForm(t *testing.T) {
	for _, spelled := range []string{
		"worker", "/job:", "/job:9lives", "/job:a b", "/task:-1", "/task:one", "/task:99999999999",
		"/cpu", "/tpu:0", "/device:", "/device:CPU:", "/device:CPU:0:1",
	} {
		_, err := device.Parse(spelled)
		expect.Error(t, err, codes.InvalidArgument, spelled, "job:NAME", "device:TYPE:N")
	}
}

func TestNamesAreBuiltAndTakenApart(t *testing.T) {
	task := device.Task("ps", 2)
	name := task.Device(device.CPU, 0)
	expect.Equal(t, "name", name, parse(t, "/job:ps/replica:0/task:2/device:CPU:0"))
	expect.Equal(t, "task", name.Task(), task)
	expect.Equal(t, "job", name.Job(), "ps")
	expect.Equal(t, "type", name.Type(), "CPU")
}

func TestMergeJoinsPartsAndReportsDisagreement(t *testing.T) {
	for _, c := range []struct {
		a, b, want string
		agree      bool
	}{
		{"", "/job:a", "/job:a", true},
		{"/job:a", "/task:0/cpu:1", "/job:a/task:0/cpu:1", true},
		{"/job:a/task:0", "/job:a", "/job:a/task:0", true},
		{"/job:a", "/job:b/task:1", "/job:a/task:1", false},
		{"/replica:0", "/replica:1", "/replica:0", false},
		{"/task:0", "/task:1", "/task:0", false},
		{"/cpu:0", "/gpu:0", "/cpu:0", false},
		{"/cpu:0", "/cpu:1", "/cpu:0", false},
	} {
		a, b := parse(t, c.a), parse(t, c.b)
		merged, agree := a.Merge(b)
		if merged != parse(t, c.want) || agree != c.agree || b.Matches(a) != c.agree {
			t.Errorf("%q and %q: got %v, %v, matching %v; want %s, %v", c.a, c.b, merged, agree, b.Matches(a), c.want, c.agree)
		}
	}
}
