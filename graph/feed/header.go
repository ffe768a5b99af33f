package feed

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// maxTitleRows is how many rows above a header can be a title.
const maxTitleRows = 10

var (
	nameStart = regexp.MustCompile(`^(# )?[\pL_]`)
	// A lone cell has no neighbour to show that "l0" or "about 5" is a damaged number.
	loneName     = regexp.MustCompile(`^(# )?[\pL_](\D*|[\pL_]\S*)$`)
	missingValue = regexp.MustCompile(`(?i)^(n\.?/?a\.?|null|none|nil|missing|unknown|#n/a|#.+[!?]|[-?])$`)
)

// findHeader takes a table's first row. It returns the header, or else that row.
func (f feed) findHeader(first row) (_ row, isHeader bool, _ error) {
	if f.noHeader || f.header || f.isNamedIn(first) {
		return first, !f.noHeader, nil
	}
	r, titleWidth := first, first.width-first.gaps
	for n := 0; n < maxTitleRows && !isValue(r.firstCell()) && r.next(); n++ {
		if (r.width-r.gaps > titleWidth || titleWidth == 1 && f.key != "") && f.isHeader(r) {
			return r, true, nil
		}
		titleWidth = max(titleWidth, r.width-r.gaps)
	}
	switch {
	case f.key != "" || f.isHeader(first):
		return first, true, nil
	case f.isData(first):
		return first, false, nil
	}
	return first, false, headerOrData(first.line, first.text)
}

func headerOrData(line int, text string) error {
	return errs.Invalid("line %d, %.60q, could be a header or data: add :header or :no-header after the file's name, or :skip=%[1]d for a title", line, text)
}

// isHeader reports whether a row can only be a header.
func (f feed) isHeader(r row) bool {
	if isNamed := f.isNamedIn(r); isNamed || f.key != "" || f.DType == tensor.String {
		return isNamed
	}
	if below := r; r.margin == 1 && countsFrom(0, r) && below.next() && below.firstCell() == "0" {
		return true // pandas numbers both its rows and its columns.
	}
	seen := map[string]bool{}
	couldBeData := r.any(func(cell string) bool {
		isRepeated := seen[cell]
		seen[cell] = true
		return isRepeated || f.isElement(cell) || missingValue.MatchString(cell)
	})
	return !couldBeData && r.any(nameStart.MatchString) && (r.width > 1 || r.any(loneName.MatchString))
}

// isData reports whether a row can only be data.
func (f feed) isData(r row) bool {
	if f.DType == tensor.String || r.any(func(cell string) bool { return !f.isElement(cell) }) {
		return false
	}
	year, _ := strconv.Atoi(r.firstCell())
	couldBeLabels := countsFrom(0, r) || r.width > 1 && year >= 1900 && year < 2100 && countsFrom(year, r)
	return !couldBeLabels || !r.next()
}

// isElement reports whether a cell spells a number, with either decimal mark, or a value of the feed's type.
func (f feed) isElement(cell string) bool {
	if cell = strings.Replace(cell, ",", ".", 1); isValue(cell) {
		return true
	}
	trial, err := newElements(f.DType, nil)
	return err == nil && trial.set(trial.Tensor, 0, cell) == nil
}

func countsFrom(next int, r row) bool {
	return r.width > 0 && !r.any(func(cell string) bool {
		next++
		return cell != strconv.Itoa(next-1)
	})
}

// columnNames returns the names in FILE[A,B], or else those that the feed's own column may have.
func (f feed) columnNames() []string {
	if f.key == "" {
		return f.keys()
	}
	return strings.Split(f.key, ",")
}

func (f feed) isNamedIn(r row) bool {
	return slices.ContainsFunc(f.columnNames(), func(name string) bool { return len(columnsNamed(name, r)) > 0 })
}

// columnsNamed ignores case only if no column has the very name.
func columnsNamed(name string, header row) []int {
	var exact, folded []int
	name = strings.TrimSpace(name)
	for column, cell := range header.cells() {
		if cell = strings.TrimSpace(cell); cell == name {
			exact = append(exact, column)
		} else if strings.EqualFold(cell, name) {
			folded = append(folded, column)
		}
	}
	if exact == nil {
		return folded
	}
	return exact
}
