package table

import (
	"strings"

	"github.com/tensortroupe/troupe/graph/internal/kernelutil"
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
		Kernel: initializeFromFile, Cost: kernelutil.Blocking,
	}}
}

// vocabulary says how to read a text file that has an entry on each line.
type vocabulary struct {
	size      int // how many lines to read, or -1 for all
	delimiter string
	offset    int // added to line numbers
}

func initializeFromFile(n *op.Node) (op.Kernel, error) {
	v := vocabulary{n.Int("vocab_size"), n.Str("delimiter"), n.Int("offset")}
	if len(v.delimiter) != 1 {
		return nil, errs.Invalid("delimiter must be one byte, but is %q", v.delimiter)
	}
	keyIndex, valueIndex := n.Int("key_index"), n.Int("value_index")
	return func(c *op.Context) error {
		t, err := kernelutil.ResourceIn[*table](c, c.Inputs[0])
		if err != nil {
			return err
		}
		contents, err := kernelutil.ReadFile(c, c.Inputs[1])
		if err != nil {
			return err
		}
		keys, values, err := v.parse(c, contents, keyIndex, valueIndex, &t.schema)
		if err != nil {
			return errs.Invalid("%s: %w", c.Inputs[1].At(0), err)
		}
		t.Lock()
		defer t.Unlock()
		if t.ready && !t.mutable {
			return nil
		}
		return t.fillOnce(c, keys, values)
	}, nil
}

func (v vocabulary) parse(c *op.Context, contents string, keyIndex, valueIndex int, s *schema) (keys, values *tensor.Tensor, err error) {
	var lines []string
	for whole := range strings.Lines(contents) {
		if c.Poll(); len(lines) == v.size || whole == "\r" {
			break
		}
		line := strings.TrimSuffix(strings.TrimSuffix(whole, "\n"), "\r") // Any other carriage return is part of the line.
		if line == "" {
			return nil, nil, errs.Invalid("line %d is empty", len(lines)+1)
		}
		lines = kernelutil.Append(c, lines, line)
	}
	if len(lines) < v.size {
		return nil, nil, errs.Invalid("vocab_size is %d, but there are %d lines", v.size, len(lines))
	}
	if keys, err = v.column(c, lines, keyIndex, s.key.dtype); err != nil {
		return nil, nil, err
	}
	values, err = v.column(c, lines, valueIndex, s.value.dtype)
	return keys, values, err
}

func (v vocabulary) column(c *op.Context, lines []string, index int, dtype tensor.DType) (*tensor.Tensor, error) {
	if index == lineNumber {
		if dtype != tensor.Int64 {
			return nil, errs.Invalid("line numbers are int64, but the table needs %v", dtype)
		}
		numbers := op.Scratch[int64](c, len(lines))
		for i := range numbers {
			numbers[i] = int64(v.offset + i)
		}
		return tensor.Of(numbers), nil
	}
	cells := lines
	if index != wholeLine {
		cells = op.Scratch[string](c, len(lines))
		for i, line := range lines {
			c.Poll()
			columns := 0
			for cells[i] = range strings.SplitSeq(line, v.delimiter) {
				if columns++; columns > index {
					break
				}
			}
			if columns <= index {
				return nil, errs.Invalid("line %d has %d columns, so none at index %d", i+1, columns, index)
			}
		}
	}
	switch dtype {
	case tensor.String:
		return tensor.Of(cells), nil
	case tensor.Int32:
		return parseColumn[int32](c, cells, v.offset) // TensorFlow adds the offset to this type alone.
	case tensor.Int64:
		return parseColumn[int64](c, cells, 0)
	case tensor.Float32:
		return parseColumn[float32](c, cells, 0)
	case tensor.Float64:
		return parseColumn[float64](c, cells, 0)
	}
	return nil, errs.Invalid("a column can be read as int32, int64, float32, float64 or string, but not as %v", dtype)
}

func parseColumn[T kernelutil.Real](c *op.Context, cells []string, offset int) (_ *tensor.Tensor, err error) {
	numbers := op.Scratch[T](c, len(cells))
	for i, cell := range cells {
		c.Poll()
		if numbers[i], err = kernelutil.ParseNumber[T](cell); err != nil {
			return nil, errs.Invalid("line %d: %w", i+1, err)
		}
		if offset != 0 { // Adding 0 would lose the sign of -0.
			numbers[i] += T(offset)
		}
	}
	return tensor.Of(numbers), nil
}
