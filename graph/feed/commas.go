package feed

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

var (
	// A whole row, if it could be one number.
	decimalComma    = regexp.MustCompile(`^\s*[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?\s*$`)
	thousandsCommas = regexp.MustCompile(`^\s*[-+]?[1-9]\d{0,2}(,\d{3}){1,3}(\.\d+)?\s*$`)
	// A row of numbers that may have decimal commas, with spaces between them.
	decimalCommas = regexp.MustCompile(`^\s*([-+]?\d+,\d+([eE][-+]?\d+)?(\s+|$))+$`)

	hasThousands     = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.,'\p{Zs}]\d{3})+([.,]\d+)?$`)
	mayHaveThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	floatTypes       = []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64}
)

// checkSeparator refuses a table whose separators could as well be parts of its cells.
func (t *table) checkSeparator(count int) error {
	separator := t.top.separator
	if t.separator != 0 || t.named != nil || separator == noSeparator {
		return nil
	}
	if t.DType == tensor.String {
		if t.hasHeader || separator == map[string]byte{".csv": ',', ".tsv": '\t'}[t.extension] {
			return nil
		}
		return errs.Invalid("the %q in line %d could be text or a separator: add :sep=comma, semicolon, tab or none after the file's name", separator, t.top.line)
	}
	// A header such as "a,b" shows what the commas are, and one such as "price, EUR" doesn't.
	if separator != ',' || t.hasHeader && !strings.Contains(t.top.text, ", ") {
		return nil
	}
	_, takesOne := t.shapeOf(count, 1)
	if _, takesAll := t.shapeOf(count, t.columnCount()); takesAll && !takesOne {
		return nil
	}
	switch {
	case t.decimalMark == 0 && slices.Contains(floatTypes, t.DType) && t.allRowsMatch(decimalComma):
		return errs.Invalid("line %d, %.40q, could be one number or two: add :decimal=comma or :sep=comma after the file's name", t.data.line, t.data.text)
	case t.DType.Size() > 1 && t.allRowsMatch(thousandsCommas):
		return errs.Invalid("line %d, %.40q, could be one number or several: add :sep=comma after the file's name, or save numbers with no thousands separator", t.data.line, t.data.text)
	}
	return nil
}

func (t *table) allRowsMatch(pattern *regexp.Regexp) bool {
	for r := t.data; pattern.MatchString(r.text); {
		if !r.next() {
			return true
		}
	}
	return false
}

// cell is the text at a place in a table.
type cell struct {
	text         string
	line, column int
	startsQuoted bool // The row's first cell is quoted.
}

func (c cell) place() string { return fmt.Sprintf("line %d, column %d", c.line, c.column+1) }

// numbers reads cells that all have the same decimal mark.
type numbers struct {
	*elements
	mark        byte // 0 until it is stated or met
	doubtful    cell // the first with the mark, for as long as all of those could have it between thousands
	doubtsPoint bool // Semicolons come from locales that write 1.000 for 1000, and an integer needs no decimal mark.
	mayBeRagged bool // A comma could part cells that the first row lacks.
	buffer      []byte
}

func (n *numbers) add(c cell) error {
	c.text = strings.TrimSpace(c.text)
	text, mark := c.text, byte(0)
	if comma := strings.IndexByte(text, ','); comma >= 0 {
		n.buffer = append(n.buffer[:0], text...)
		n.buffer[comma] = '.'
		text, mark = view(n.buffer), ','
	} else if strings.IndexByte(text, '.') >= 0 {
		mark = '.'
	}
	switch err := n.elements.add(text); {
	case text == "":
		return noValue(c.line, c.column)
	case err != nil && hasThousands.MatchString(c.text):
		return errs.Invalid("%s, %.40q, has a thousands separator, or is not a valid %v: save numbers with no such separator", c.place(), c.text, n.DType())
	case err != nil:
		return n.explain(err, c.place(), c.text)
	case mark == 0:
	case mark == ',' && n.mayBeRagged && !c.startsQuoted:
		return errs.Invalid("%s, %.40q, could be one number or two", c.place(), c.text)
	case n.mark == 0:
		if n.mark = mark; (mark == ',' || n.doubtsPoint) && mayHaveThousands.MatchString(c.text) {
			n.doubtful = c
		}
	case n.mark != mark:
		return errs.Invalid("%s, %.40q, has a %q, but the table's decimal mark is %q: save numbers with one mark, and no thousands separator", c.place(), c.text, mark, n.mark)
	case n.doubtful.text != "" && !mayHaveThousands.MatchString(c.text):
		n.doubtful = cell{}
	}
	return nil
}

// checkThousands refuses a table in which no number has shown what the mark means.
func (n *numbers) checkThousands() error {
	if n.doubtful.text == "" {
		return nil
	}
	return errs.Invalid("%s, %q, could have a decimal mark or a thousands separator: add :decimal=%s after the file's name, or save numbers with no such separator",
		n.doubtful.place(), n.doubtful.text, map[byte]string{',': "comma", '.': "point"}[n.mark])
}
