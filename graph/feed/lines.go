package feed

import (
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// fromLines reads a string from each line, up to the last that is not blank.
func (f feed) fromLines(r row) (*tensor.Tensor, error) {
	r.dropBlankEnd()
	ahead := r
	first := ahead.readLine()
	if f.header {
		r = ahead
	} else if !f.noHeader && slices.ContainsFunc(f.keys(), func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(first)) }) {
		return nil, headerOrData(ahead.lines, first)
	}
	count := 0
	for ahead = r; ahead.rest != ""; {
		if !isBlank(ahead.readLine()) || f.blank == "keep" {
			count++
		} else if f.blank == "" {
			return nil, blankLine(ahead.lines)
		}
	}
	if count == 0 {
		return nil, errs.Invalid("the file has no line of text")
	}
	shape, _ := f.shapeOf(count, 1)
	t, err := tensor.New(tensor.String, shape)
	for i := 0; err == nil && i < count; {
		if line := r.readLine(); !isBlank(line) || f.blank == "keep" {
			tensor.MustData[string](t)[i] = line
			i++
		}
	}
	return t, err
}

// blankLine is for a file of one column, where a spreadsheet saves an empty cell in this way.
func blankLine(line int) error {
	return errs.Invalid("line %d is blank, and could be an example with no value or only a gap: add :blank=keep or :blank=skip after the file's name", line)
}
