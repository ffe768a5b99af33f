package feed

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// fromLines reads a string from each line, up to the last that is not empty.
func (f feed) fromLines(r row) (*tensor.Tensor, error) {
	r.rest = strings.TrimRight(r.rest, "\r\n")
	ahead := r
	first := ahead.readLine()
	if f.header {
		r = ahead
	} else if !f.noHeader && slices.ContainsFunc(f.keys(), func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(first)) }) {
		return nil, headerOrData(ahead.lines, first)
	}
	count := 0
	for ahead = r; ahead.rest != ""; count++ {
		ahead.readLine()
	}
	if count == 0 {
		return nil, errs.Invalid("the file has no line of text")
	}
	shape, _ := f.shapeOf(count, 1)
	t, err := tensor.New(tensor.String, shape)
	for i := 0; err == nil && i < count; i++ {
		tensor.MustData[string](t)[i] = r.readLine()
	}
	return t, err
}
