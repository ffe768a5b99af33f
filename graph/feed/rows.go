package feed

import (
	"errors"
	"iter"
	"strings"
	"unicode"

	"github.com/tensortroupe/troupe/messages/errs"
)

// noSeparator splits no line, so the table has one column.
const noSeparator = '\n'

// row is a cursor at one row of a table, and a copy goes on from the same place. It holds no cells,
// since one row can be the whole file. Package csv would copy them, and change quoted line ends.
type row struct {
	text      string
	line      int
	separator byte
	count     int // of cells
	margin    int // the empty cells at the start
	gaps      int // the empty cells between others
	width     int // the cells, without the empty ones at the end
	err       error

	rest       string
	lines      int    // how many come before rest
	candidates string // the next row is split by the first of these that it has
	keepsBlank bool
}

// next moves to the next row that is not empty. It returns false at the end, or at an error.
func (r *row) next() bool {
	for r.rest != "" && r.err == nil {
		start := r.rest
		r.line, r.separator, r.count, r.margin, r.gaps, r.width = r.lines+1, r.findSeparator(), 0, 0, 0, 0
		for more := true; more; r.count++ {
			var cell string
			if cell, r.rest, more, r.err = cutCell(r.rest, r.separator); cell != "" {
				r.gaps += r.count - max(r.width, r.margin)
				r.width = r.count + 1
			} else if r.width == 0 {
				r.margin++
			}
		}
		if r.err != nil {
			r.err = errs.Invalid("line %d has %w", r.line, r.err)
			return false
		}
		r.text = start[:len(start)-len(r.rest)]
		r.readLine()
		if strings.Contains(r.text, `"`) { // pandas writes a missing value as "", so such a row is not empty.
			r.lines += max(strings.Count(r.text, "\n"), strings.Count(r.text, "\r"))
			return true
		}
		if r.width > 0 || r.keepsBlank {
			return true
		}
	}
	return false
}

// cells yields each column's number and text.
func (r *row) cells() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		var cell string
		for column, rest := 0, r.text; column < r.count; column++ {
			if cell, rest, _, _ = cutCell(rest, r.separator); !yield(column, cell) {
				return
			}
		}
	}
}

func (r *row) firstCell() string {
	cell, _, _, _ := cutCell(r.text, r.separator)
	return cell
}

// any reports whether a cell that is not empty passes a test.
func (r *row) any(test func(cell string) bool) bool {
	for _, cell := range r.cells() {
		if cell = strings.TrimSpace(cell); cell != "" && test(cell) {
			return true
		}
	}
	return false
}

// readLine returns the rest of the line, which may end with LF, CRLF or CR.
// Python's csv module can end one with CR CR LF on Windows.
func (r *row) readLine() string {
	end := cellEnd(r.rest, noSeparator)
	line := r.rest[:end]
	if strings.HasPrefix(r.rest[end:], "\r\r\n") {
		end++
	}
	r.rest = strings.TrimPrefix(strings.TrimPrefix(r.rest[end:], "\r"), "\n")
	r.lines++
	return line
}

// dropBlankEnd leaves out the blank lines at the end of the file.
func (r *row) dropBlankEnd() {
	end := len(strings.TrimRightFunc(r.rest, unicode.IsSpace))
	if end > 0 {
		end += cellEnd(r.rest[end:], noSeparator)
	}
	r.rest = r.rest[:end]
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

func cellEnd(text string, separator byte) (end int) {
	for end < len(text) && text[end] != separator && !isLineEnd(text[end]) {
		end++
	}
	return end
}

func (r *row) findSeparator() byte {
	if len(r.candidates) == 1 {
		return r.candidates[0]
	}
	var has [256]bool
	quoted, previous := false, byte(' ')
	for i := range len(r.rest) {
		c := r.rest[i]
		if c == '"' && (quoted || strings.IndexByte("\t;, \"", previous) >= 0) {
			quoted = !quoted
		} else if !quoted && isLineEnd(c) {
			break
		}
		has[c], previous = has[c] || !quoted, c
	}
	for _, c := range []byte(r.candidates) {
		if has[c] {
			return c
		}
	}
	return noSeparator
}

// cutCell returns the cell that text starts with, and whether its row has more.
func cutCell(text string, separator byte) (cell, rest string, more bool, _ error) {
	text = skipSpaces(text, separator)
	end := 0
	for strings.HasPrefix(text[end:], `"`) { // A doubled mark closes the cell and opens it again.
		length := strings.IndexByte(text[end+1:], '"')
		if length < 0 {
			return "", "", false, errors.New("a quotation mark that is never closed")
		}
		end += length + 2
	}
	if end > 0 {
		cell = strings.ReplaceAll(text[1:end-1], `""`, `"`)
	} else {
		end = cellEnd(text, separator)
		cell = strings.TrimSpace(text[:end])
	}
	switch rest = skipSpaces(text[end:], separator); {
	case rest == "" || isLineEnd(rest[0]):
		return cell, rest, false, nil
	case rest[0] == separator:
		return cell, rest[1:], true, nil
	case text[end] == separator: // a space
		return cell, rest, true, nil
	}
	return "", "", false, errors.New(`text after a closing quotation mark: in a quoted cell, write " as ""`)
}

func skipSpaces(text string, separator byte) string {
	for text != "" && (text[0] == ' ' || text[0] == '\t' && separator != '\t') {
		text = text[1:]
	}
	return text
}
