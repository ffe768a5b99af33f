// Package device reads and compares the names of devices and tasks.
package device

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/messages/errs"
)

// Name is a device's name, such as /job:worker/replica:0/task:1/device:CPU:0, or
// some of its parts, which then stand for every device that has them. The zero
// Name stands for all devices. Names can be compared with ==.
type Name struct {
	job, kind            string
	replica, task, index number
}

// number is one more than a part's value, so that zero can mean any.
type number int

func (n number) String() string {
	if n == 0 {
		return "*"
	}
	return strconv.Itoa(int(n) - 1)
}

// CPU is the type of the devices that every task has.
const CPU = "CPU"

var word = regexp.MustCompile(`^[A-Za-z]\w*$`)

// Task returns the name of a task.
func Task(job string, index int) Name { return Name{job: job, replica: 1, task: number(index + 1)} }

// Parse reads a name in any of TensorFlow's spellings. Parts may be left out, be
// "*" or come in any order, and "/cpu:1" is short for "/device:CPU:1".
func Parse(name string) (Name, error) {
	var n Name
	for part := range strings.SplitSeq(name, "/") {
		if part != "" && !n.parsePart(part) {
			return Name{}, errs.Invalid("%q is not a device name: %q should be one of job:NAME, replica:N, task:N and device:TYPE:N", name, part)
		}
	}
	return n, nil
}

func (n *Name) parsePart(part string) bool {
	key, value, _ := strings.Cut(part, ":")
	switch key {
	case "job":
		return parseWord(value, &n.job)
	case "replica":
		return parseNumber(value, &n.replica)
	case "task":
		return parseNumber(value, &n.task)
	case "device":
		var hasIndex bool
		if key, value, hasIndex = strings.Cut(value, ":"); !hasIndex {
			value = "*"
		}
	case "cpu", "CPU", "gpu", "GPU":
	default:
		return false
	}
	if key == "cpu" || key == "gpu" {
		key = strings.ToUpper(key)
	}
	return parseWord(key, &n.kind) && parseNumber(value, &n.index)
}

func parseWord(text string, to *string) bool {
	if text == "*" {
		return true
	}
	*to = text
	return word.MatchString(text)
}

func parseNumber(text string, to *number) bool {
	if text == "*" {
		return true
	}
	value, err := strconv.ParseUint(text, 10, 30)
	*to = number(value + 1)
	return err == nil
}

// String returns the parts that n has, in TensorFlow's current spelling.
func (n Name) String() string {
	var text strings.Builder
	if n.job != "" {
		text.WriteString("/job:" + n.job)
	}
	if n.replica != 0 {
		text.WriteString("/replica:" + n.replica.String())
	}
	if n.task != 0 {
		text.WriteString("/task:" + n.task.String())
	}
	if n.kind != "" || n.index != 0 {
		text.WriteString("/device:" + cmp.Or(n.kind, "*") + ":" + n.index.String())
	}
	return text.String()
}

// Job returns the job's name, or "" for any.
func (n Name) Job() string { return n.job }

// Type returns the type of device, such as [CPU], or "" for any.
func (n Name) Type() string { return n.kind }

// Task returns n without its device.
func (n Name) Task() Name { return Name{job: n.job, replica: n.replica, task: n.task} }

// Device returns the name of a device on n's task.
func (n Name) Device(kind string, index int) Name {
	n.kind, n.index = kind, number(index+1)
	return n
}

// Merge returns the name that has the parts of both, unless they differ in one.
// Then it is false, and has n's value for that part.
func (n Name) Merge(other Name) (Name, bool) {
	agree := true
	merged := Name{
		job:     mergePart(n.job, other.job, &agree),
		kind:    mergePart(n.kind, other.kind, &agree),
		replica: mergePart(n.replica, other.replica, &agree),
		task:    mergePart(n.task, other.task, &agree),
		index:   mergePart(n.index, other.index, &agree),
	}
	return merged, agree
}

func mergePart[T comparable](a, b T, agree *bool) T {
	var absent T
	if a == absent {
		return b
	}
	*agree = *agree && (b == absent || a == b)
	return a
}

// Matches reports whether the names agree in every part that both have.
func (n Name) Matches(other Name) bool {
	_, agree := n.Merge(other)
	return agree
}

// Compare orders names by job, replica, task, type and index, with numbers in their own order.
func (n Name) Compare(other Name) int {
	return cmp.Or(
		cmp.Compare(n.job, other.job), cmp.Compare(n.replica, other.replica), cmp.Compare(n.task, other.task),
		cmp.Compare(n.kind, other.kind), cmp.Compare(n.index, other.index),
	)
}
