package feed

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// table is a file with a row for each example.
type table struct {
	feed
	top       row // the header, or else the first row
	data      row // the first row of data
	hasHeader bool

	// The feed takes the named columns, or else all from start up to end.
	named      []int
	start, end int
}

// fromTable goes through the rows twice, to count them before it allocates.
func (f feed) fromTable(text []byte) (*tensor.Tensor, error) {
	f.DType = cmp.Or(f.DType, tensor.Float32)
	r := row{rest: view(text)}
	for r.lines < f.skip && r.rest != "" {
		r.readLine()
	}
	if f.extension == ".txt" && f.DType == tensor.String && f.key == "" && f.separator == 0 {
		return f.fromLines(r)
	}
	t := table{feed: f}
	if err := t.open(r); err != nil {
		return nil, err
	}
	if err := t.chooseColumns(); err != nil {
		return nil, err
	}
	count, err := t.countRows()
	if err == nil {
		err = t.checkSeparator(count)
	}
	if err != nil {
		return nil, err
	}
	return t.readCells(count)
}

var separatorHint = regexp.MustCompile(`^sep=([[:punct:]\t ])[\r\n]`) // Excel's

// open finds the header, the separator and the first row of data.
func (t *table) open(r row) (err error) {
	if hint := separatorHint.FindStringSubmatch(r.rest); hint != nil {
		t.separator = cmp.Or(t.separator, hint[1][0])
		r.readLine()
	}
	r.candidates = "\t;,"
	if t.extension == ".txt" && t.DType != tensor.String {
		r.candidates += " "
		if rest, isMarked := strings.CutPrefix(r.rest, "# "); isMarked && !t.noHeader { // as NumPy writes a header
			r.rest, t.header = rest, true
		}
	}
	if t.separator != 0 {
		r.candidates = string([]byte{t.separator})
	} else if t.decimalMark == ',' {
		r.candidates = strings.Replace(r.candidates, ",", "", 1)
	}
	noRows := errs.Invalid("the table has no row of %v values", t.DType)
	if !r.next() {
		return cmp.Or(r.err, noRows)
	}
	if t.top, t.hasHeader, err = t.findHeader(r); err != nil {
		return fmt.Errorf("%w%s", err, t.hint(r))
	}
	t.data = t.top
	t.data.candidates = string([]byte{t.top.separator})
	if t.top.count == 1 && t.blank != "skip" {
		t.data.keepsBlank = true
		t.data.dropBlankEnd()
	}
	if t.hasHeader && !t.data.next() {
		return cmp.Or(t.data.err, noRows)
	}
	return nil
}

// chooseColumns takes those that the key names, or else the one with the feed's name, or else all.
func (t *table) chooseColumns() error {
	var header row
	if t.hasHeader {
		header = t.top
	}
	for _, name := range t.columnNames() {
		switch named := columnsNamed(name, header); {
		case len(named) > 1:
			return errs.Invalid("line %d has %d columns called %q", t.top.line, len(named), name)
		case len(named) == 0 && t.key != "":
			return errs.New(codes.NotFound, "the table has no column %q; line %d has %s", name, t.top.line, t.listColumns())
		case t.key != "" || t.named == nil:
			t.named = append(t.named, named...)
		}
	}
	switch {
	case t.named != nil:
		t.start, t.end = slices.Min(t.named), slices.Max(t.named)+1
	case t.top.width == 0 || t.DType == tensor.String && !t.hasHeader:
		t.end = t.top.count
	default: // Unnamed columns at the left are an index, as pandas and R write, or a margin.
		t.start, t.end = t.top.margin, t.top.width
	}
	return nil
}

func (t *table) listColumns() string {
	var names []string
	for _, name := range t.top.cells() {
		names = append(names, name)
	}
	return wording.Choices(names)
}

func (t *table) columnCount() int { return cmp.Or(len(t.named), t.end-t.start) }

var totalLabel = regexp.MustCompile(`(?i)^((grand|sub) ?)?(totals?|sum):?$`)

// countRows also checks that each row has the table's columns.
func (t *table) countRows() (count int, _ error) {
	maxWidth := t.end
	if t.named != nil {
		maxWidth = t.top.count
	}
	r, last := t.data, t.data
	for ok := true; ok; ok = r.next() {
		switch {
		case t.blank == "" && isBlank(r.text):
			return 0, blankLine(r.line)
		case r.count < max(t.end, t.top.width) || r.width > maxWidth:
			return 0, t.ragged(r, t.top)
		case t.named != nil && r.count != t.data.count: // Only the number of cells shows that a row has shifted.
			return 0, t.ragged(r, t.data)
		case r.margin < t.start && t.named == nil && (!t.hasHeader || t.start > 1): // One unnamed column is an index.
			return 0, noValue(t.top.line, t.start-1)
		}
		count, last = count+1, r
	}
	if r.err == nil && t.start > 0 && totalLabel.MatchString(last.firstCell()) {
		return 0, errs.Invalid("line %d is a total, and not an example: remove that line", last.line)
	}
	return count, r.err
}

func (t *table) ragged(r, above row) error {
	return errs.Invalid("line %d has a different number of cells (%d) from line %d (%d)%s", r.line, r.count, above.line, above.count, t.hint(r))
}

func noValue(line, column int) error {
	return errs.Invalid("line %d has no value in column %d", line, column+1)
}

// hint says what the source could state, if a row doesn't read as it should.
func (t *table) hint(r row) (hint string) {
	if t.hasHeader && r.line == t.data.line && (r.count != t.top.count || !r.any(t.isElement)) {
		hint += fmt.Sprintf("; if line %d is a title, add :skip=%[1]d after the file's name", t.top.line)
	}
	if t.DType != tensor.String && t.decimalMark == 0 && (decimalCommas.MatchString(r.text) || decimalCommas.MatchString(t.top.text)) {
		hint += "; if the commas are decimal marks, add :decimal=comma after the file's name"
	}
	return hint
}

func (t *table) readCells(count int) (*tensor.Tensor, error) {
	shape, _ := t.shapeOf(count, t.columnCount())
	elements, err := newElements(t.DType, shape)
	if err != nil {
		return nil, err
	}
	isStated := t.decimalMark != 0 || t.separator != 0 || t.named != nil
	doubtsPoint := t.top.separator == ';' || !slices.Contains(floatTypes, t.DType)
	numbers := &numbers{elements: elements, mark: t.decimalMark, doubtsPoint: doubtsPoint, mayBeRagged: t.top.width == 1 && !isStated}
	add := numbers.add
	if t.DType == tensor.String {
		add = func(c cell) error { return elements.add(c.text) }
	}
	var gathered []string
	if t.named != nil {
		gathered = make([]string, t.end)
	}
	for r, ok := t.data, true; ok; ok = r.next() {
		if err := t.readRow(&r, gathered, add); err != nil {
			hint := t.hint(r)
			if t.hasHeader && t.named == nil && t.columnCount() > 1 {
				hint += "; FILE[A,B] takes only some of the columns " + t.listColumns()
			}
			return nil, fmt.Errorf("%w%s", err, hint)
		}
	}
	if err := numbers.checkThousands(); err != nil {
		return nil, err
	}
	return elements.Tensor, nil
}

// readRow adds the cells that the feed takes. If they are named, it gathers them first, to put them in the key's order.
func (t *table) readRow(r *row, gathered []string, add func(cell) error) (err error) {
	startsQuoted := strings.HasPrefix(r.text, `"`)
	for column, text := range r.cells() {
		switch {
		case column >= t.end || err != nil:
		case t.named != nil:
			gathered[column] = text
		case column >= t.start:
			err = add(cell{text, r.line, column, startsQuoted})
		}
	}
	for i := 0; i < len(t.named) && err == nil; i++ {
		err = add(cell{gathered[t.named[i]], r.line, t.named[i], startsQuoted})
	}
	return err
}

// shapeOf returns the shape that the feed takes, if a table can be read as that, and otherwise the table's own.
func (f feed) shapeOf(rows, columns int) (_ tensor.Shape, fits bool) {
	shapes := []tensor.Shape{{rows, columns}}
	if rows == 1 || columns == 1 {
		shapes = append(shapes, tensor.Shape{rows * columns}, tensor.Shape{})
	}
	if f.Shape.HasRank && len(f.Shape.Dims) > 0 {
		if example, known := tensor.Ranked(f.Shape.Dims[1:]...).Full(); known && example.Check() == nil {
			shapes = append(shapes, append(tensor.Shape{rows}, example...))
		}
	}
	for _, shape := range shapes {
		if shape.Check() == nil && shape.Size() == rows*columns && f.Shape.Admits(shape) {
			return shape, true
		}
	}
	return shapes[0], false
}
