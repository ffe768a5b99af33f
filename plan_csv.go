package troupe

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

// fromCSV reads a table, with a row for each example. In plain text, spaces may part its numbers.
func (f feed) fromCSV(data []byte, isPlainText bool) (*tensor.Tensor, error) {
	f.DType = cmp.Or(f.DType, tensor.Float32)
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, errs.Invalid("it is not text: %w", err)
	}
	header, rows, err := f.readTable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), isPlainText)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errs.Invalid("it has no row of %v values", f.DType)
	}
	if header.cells == nil && mayBeNumberedHeader(rows) {
		return nil, errs.Invalid("line %d could be data, or the numbers that pandas heads its columns with: remove it, or put a row of names above it", rows[0].line)
	}
	columns, err := f.columns(header, rows)
	if err != nil {
		return nil, err
	}
	if last := rows[len(rows)-1]; totalLabel.MatchString(last.cells[0]) && !slices.Contains(columns, 0) {
		return nil, errs.Invalid("line %d is a total, and not an example: remove it", last.line)
	}
	var texts []string
	for _, r := range rows {
		for _, column := range columns {
			if column >= len(r.cells) || r.cells[column] == "" && f.DType != tensor.String {
				return nil, errs.Invalid("line %d has no value in column %d", r.line, column+1)
			}
			texts = append(texts, r.cells[column])
		}
	}
	place := func(i int) string {
		return fmt.Sprintf("line %d, column %d", rows[i/len(columns)].line, columns[i%len(columns)]+1)
	}
	if f.DType == tensor.String {
		if i := slices.IndexFunc(texts, func(text string) bool { return !utf8.ValidString(text) }); i >= 0 {
			return nil, errs.Invalid(`%s, %.40q, is not UTF-8: save the file as "CSV UTF-8"`, place(i), texts[i])
		}
	} else if err := useDecimalPoints(texts, place); err != nil {
		return nil, err
	}
	t, err := parseElements(f.DType, f.shapeOfTable(len(rows), len(columns)), texts, place)
	if err != nil && f.key == "" && header.cells != nil && len(columns) > 1 {
		return nil, fmt.Errorf("%w; FILE[A,B] takes only some of the columns %s", err, wording.Choices(header.cells))
	}
	return t, err
}

var totalLabel = regexp.MustCompile(`(?i)^((grand|sub) ?)?(totals?|sum):?$`)

// readTable returns the names of the columns, if the table has them, and the rows below.
func (f feed) readTable(text string, isPlainText bool) (header row, rows []row, err error) {
	if rows, err = readRows(text, isPlainText && f.DType != tensor.String); err == nil {
		header, rows, err = f.cutHeader(rows)
	}
	if header.width == 1 && f.isNamedIn(header) && firstWiderThan(1, rows) >= 0 { // In one column, commas are part of the cells.
		if rows, err = splitRows(text, '\t'); err == nil {
			return f.cutHeader(rows)
		}
	}
	return header, rows, err
}

func firstWiderThan(width int, rows []row) int {
	return slices.IndexFunc(rows, func(r row) bool { return len(r.cells) > width })
}

func (f feed) isNamedIn(r row) bool {
	return slices.ContainsFunc(f.columnNames(), func(name string) bool { return indexOfName(r.cells, name) >= 0 })
}

// cutHeader parts the header from the rows below. Numbers start at the first row
// that has one. Strings have a header only if it has the feed's key.
func (f feed) cutHeader(rows []row) (header row, _ []row, _ error) {
	isHeading := func(r row) bool {
		return !r.isGap() && !slices.ContainsFunc(r.cells, isData) || isNumbering(r.cells, "")
	}
	above := 0
	for f.DType != tensor.String && above < len(rows) && isHeading(rows[above]) {
		above++
	}
	if named := slices.IndexFunc(rows[:min(len(rows), max(above, mostTitleRows+1))], f.isNamedIn); named >= 0 {
		if f.DType == tensor.String && f.key == "" && firstWiderThan(len(rows[named].cells)-1, rows[:named]) >= 0 {
			return header, nil, errs.Invalid("line %d has the input's name, so it could be a header or an example: put the header in the first row", rows[named].line)
		}
		above = named + 1
	} else if firstWiderThan(1, rows) < 0 { // A cell has no neighbour to show that it is data.
		for i, r := range rows[:above] {
			if len(r.cells) == 1 && mayBeDamagedNumber(r.cells[0], i > 0) {
				return header, nil, errs.Invalid("line %d, %.40q, could be a name or a mistyped number: mend it, or give it as the column, in FILE[NAME]", r.line, r.cells[0])
			}
		}
	}
	if above == 0 {
		return header, rows, nil
	}
	return rows[above-1], rows[above:], nil
}

// mostTitleRows is how far down a header is looked for by name.
const mostTitleRows = 3

var numberOrGap = regexp.MustCompile(`(?i)^([-+−<>(]?\p{Sc}?[\d.,]*\d[\d.,'\p{Zs}]*(e[-+]?\d+|[%\p{Sc}])?\)?|n/?a|null|none|[-?]|#n/a|#[a-z/0]+[!?])$`)

var mistypedNumber = regexp.MustCompile(`^[-+]?[OolI.,．]*\p{Nd}[\p{Nd}OolI.,．]*$`)

// mayBeDamagedNumber reports whether a cell is like "1O" or, below another that could be the header, like "about 5".
func mayBeDamagedNumber(cell string, isBelowAHeading bool) bool {
	return mistypedNumber.MatchString(cell) || isBelowAHeading && slices.ContainsFunc(strings.Fields(cell), mistypedNumber.MatchString)
}

// isData reports whether a cell is a value, an amount, a spreadsheet's error or the mark of a gap, and so is no part of a header.
func isData(cell string) bool { return isValue(cell) || numberOrGap.MatchString(cell) }

// isNumbering reports whether cells count from 0, after those given.
func isNumbering(cells []string, before ...string) bool {
	want := before
	for len(want) < max(len(cells), len(before)+1) {
		want = append(want, strconv.Itoa(len(want)-len(before)))
	}
	return slices.Equal(cells, want)
}

func mayBeNumberedHeader(rows []row) bool {
	isWhole := func(cell string) bool { return !strings.ContainsAny(cell, ".,") }
	return len(rows) > 1 && len(rows[0].cells) > 1 && isNumbering(rows[0].cells) && !slices.ContainsFunc(rows[1].cells, isWhole)
}

// columnNames returns the names in FILE[A,B], or else those that the feed's own column may have.
func (f feed) columnNames() []string {
	if f.key == "" {
		return f.keys()
	}
	return strings.Split(f.key, ",")
}

func indexOfName(header []string, name string) int {
	name = strings.TrimSpace(name)
	if i := slices.Index(header, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(header, func(cell string) bool { return strings.EqualFold(cell, name) })
}

// columns returns those that the source names, or else the one with the feed's name, or else all.
func (f feed) columns(heading row, rows []row) (columns []int, _ error) {
	header, width := heading.cells, max(len(heading.cells), len(rows[0].cells))
	if f.isNamedIn(heading) { // Notes in a column with no name do no harm then.
		width = heading.width
	} else if len(header) > 1 { // It is no mere title, so what lies beyond it may have shifted the rest.
		width = min(width, heading.width)
	}
	if i := firstWiderThan(width, rows); i >= 0 {
		return nil, errs.Invalid("line %d has %d values, but the rows above have %d", rows[i].line, len(rows[i].cells), width)
	}
	for _, name := range f.columnNames() {
		switch i := indexOfName(header, name); {
		case i >= 0 && f.key == "":
			return []int{i}, nil
		case i >= 0:
			columns = append(columns, i)
		case f.key != "":
			if header == nil {
				header = rows[0].cells
			}
			return nil, errs.New(codes.NotFound, "it has no column %q; its first row has %s", name, wording.Choices(header))
		}
	}
	for column := 0; f.key == "" && column < width; column++ {
		isMargin := !slices.ContainsFunc(rows, func(r row) bool { return column >= len(r.cells) || r.cells[column] != "" })
		isIndex := column == 0 && len(header) == width && header[0] == "" // as pandas and R write it
		if !isIndex && (!isMargin || len(columns) > 0) {
			columns = append(columns, column)
		}
	}
	return columns, nil
}

var mayHaveThousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$`)

// useDecimalPoints rewrites 1,5 as 1.5, if the numbers leave no doubt that their commas mean that.
func useDecimalPoints(texts []string, place func(i int) string) error {
	hasComma := func(text string) bool { return strings.Contains(text, ",") && isData(text) }
	first := slices.IndexFunc(texts, hasComma)
	if first < 0 {
		return nil
	}
	isSure := slices.ContainsFunc(texts, func(text string) bool { return hasComma(text) && !mayHaveThousands.MatchString(text) })
	clash := slices.IndexFunc(texts, func(text string) bool { return strings.Contains(text, ".") || strings.Count(text, ",") > 1 })
	if isSure && clash >= 0 {
		return errs.Invalid("%s, %.40q, has a separator of thousands, or another decimal mark than the rest: save numbers with one mark and no separator", place(clash), texts[clash])
	}
	if !isSure {
		return errs.Invalid("%s, %.40q, may have a decimal comma or a separator of thousands: save numbers with a decimal point and no separator", place(first), texts[first])
	}
	for i, text := range texts {
		texts[i] = strings.Replace(text, ",", ".", 1)
	}
	return nil
}

// shapeOfTable returns the shape that the feed takes, if the table can be read as that, and otherwise the table's own.
func (f feed) shapeOfTable(rows, columns int) tensor.Shape {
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
			return shape
		}
	}
	return shapes[0]
}
