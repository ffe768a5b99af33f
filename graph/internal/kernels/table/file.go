package table

import (
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kit"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// The values of key_index and value_index that name no column.
const (
	wholeLine  = -2
	lineNumber = -1
)

func fileOps() []op.Op {
	return []op.Op{{
		Signature: "InitializeTableFromTextFileV2(table_handle: resource, filename: string) -> () " +
			"{key_index: int >= -2, value_index: int >= -2, vocab_size: int >= -1 = -1, delimiter: string = '\t', offset: int = 0} stateful",
		Kernel: initializeFromFile, Cost: kit.Blocking,
	}}
}

// vocabulary says how to read a text file that has an entry on each line.
type vocabulary struct {
	size      int // how many lines to read, or -1 for all
	delimiter string
	offset    int // of the line numbers
}

func initializeFromFile(n *op.Node) (op.Kernel, error) {
	v := vocabulary{n.Int("vocab_size"), n.Str("delimiter"), n.Int("offset")}
	if len(v.delimiter) != 1 {
		return nil, errs.Invalid("delimiter must be one byte, but is %q", v.delimiter)
	}
	keyIndex, valueIndex := n.Int("key_index"), n.Int("value_index")
	return func(c *op.Context) error {
		t, err := kit.ResourceIn[*table](c, c.Inputs[0])
		if err != nil {
			return err
		}
		contents, err := kit.ReadFile(c, c.Inputs[1])
		if err != nil {
			return err
		}
		keys, values, err := v.parse(contents, keyIndex, valueIndex, &t.schema)
		if err != nil {
			return errs.Invalid("%s: %w", c.Inputs[1].At(0), err)
		}
		t.Lock()
		defer t.Unlock()
		if t.ready && !t.mutable {
			return nil
		}
		return t.fillOnce(keys, values)
	}, nil
}

func (v vocabulary) parse(contents string, keyIndex, valueIndex int, s *schema) (keys, values *tensor.Tensor, err error) {
	var lines []string
	for line := range strings.Lines(strings.ReplaceAll(contents, "\r", "")) {
		if len(lines) == v.size {
			break
		}
		if line == "\n" {
			return nil, nil, errs.Invalid("line %d is empty", len(lines)+1)
		}
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	if len(lines) < v.size {
		return nil, nil, errs.Invalid("vocab_size is %d, but there are %d lines", v.size, len(lines))
	}
	if keys, err = v.column(lines, keyIndex, s.key.dtype); err != nil {
		return nil, nil, err
	}
	values, err = v.column(lines, valueIndex, s.value.dtype)
	return keys, values, err
}

func (v vocabulary) column(lines []string, index int, dtype tensor.DType) (*tensor.Tensor, error) {
	if index == lineNumber {
		if dtype != tensor.Int64 {
			return nil, errs.Invalid("line numbers are int64, but the table needs %v", dtype)
		}
		numbers := make([]int64, len(lines))
		for i := range numbers {
			numbers[i] = int64(v.offset + i)
		}
		return tensor.Of(numbers), nil
	}
	cells := lines
	if index != wholeLine {
		cells = make([]string, len(lines))
		for i, line := range lines {
			fields := strings.Split(line, v.delimiter)
			if index >= len(fields) {
				return nil, errs.Invalid("line %d has %d columns, so none at index %d", i+1, len(fields), index)
			}
			cells[i] = fields[index]
		}
	}
	switch dtype {
	case tensor.String:
		return tensor.Of(cells), nil
	case tensor.Int32:
		return parseColumn[int32](cells)
	case tensor.Int64:
		return parseColumn[int64](cells)
	case tensor.Float32:
		return parseColumn[float32](cells)
	case tensor.Float64:
		return parseColumn[float64](cells)
	}
	return nil, errs.Invalid("a column can be read as int32, int64, float32, float64 or string, but not as %v", dtype)
}

func parseColumn[T kit.Real](cells []string) (_ *tensor.Tensor, err error) {
	numbers := make([]T, len(cells))
	for i, cell := range cells {
		if numbers[i], err = kit.ParseNumber[T](cell); err != nil {
			return nil, errs.Invalid("line %d: %w", i+1, err)
		}
	}
	return tensor.Of(numbers), nil
}
