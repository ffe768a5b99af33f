package troupe

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"github.com/tensortroupe/troupe/messages/errs"
)

// row is a line of a table that has something in it, without the empty cells at its end.
type row struct {
	line  int
	cells []string
	width int // with those empty cells
}

// isGap reports whether the row is a lone "", as pandas writes a missing value in a table of one column.
func (r row) isGap() bool { return len(r.cells) == 1 && r.cells[0] == "" }

// readRows parts cells by whichever separator splits the most rows. A comma
// comes last, since in a file with another it may be a decimal point.
func readRows(text string, spacesToo bool) (best []row, err error) {
	mostSplit := 0
	for _, separator := range []rune{'\t', ';', ','} {
		rows, failure := splitRows(text, separator)
		split := 0
		for _, r := range rows {
			split += min(len(r.cells)-1, 1)
		}
		if isMost := split > mostSplit && 2*split >= len(rows); isMost || separator == ',' && mostSplit == 0 {
			best, err, mostSplit = rows, failure, split
		}
	}
	for i := 0; spacesToo && mostSplit == 0 && i < len(best); i++ {
		if r := &best[i]; !r.isGap() {
			r.cells = strings.Fields(strings.TrimPrefix(r.cells[0], "# ")) // NumPy marks a header so.
			r.width = len(r.cells)
		}
	}
	return best, err
}

// splitRows returns the rows before any error, too.
func splitRows(text string, separator rune) (rows []row, _ error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	for {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return rows, errs.Invalid("%w", err)
		}
		used := 0
		for i, cell := range cells {
			if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
				used = i + 1
			}
		}
		if strings.TrimSpace(text[start:reader.InputOffset()]) == `""` {
			used = 1
		}
		if line, _ := reader.FieldPos(0); used > 0 && (line > 1 || !strings.HasPrefix(cells[0], "sep=")) { // Excel's hint
			rows = append(rows, row{line, cells[:used], len(cells)})
		}
	}
}
