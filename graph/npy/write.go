package npy

import (
	"bufio"
	"io"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

// Write writes a tensor in the .npy format. Strings become an array of bytes
// (type S), and bfloat16, which NumPy lacks, becomes float32. Resources, variants
// and NumPy's other missing types are refused before anything is written.
func Write(w io.Writer, t *tensor.Tensor) error {
	if err := checkWritable(t); err != nil {
		return err
	}
	shape := t.Shape()
	switch t.DType() {
	case tensor.String:
		return writeStrings(w, t)
	case tensor.BFloat16:
		wide := make([]float32, t.Size())
		for i, narrow := range tensor.MustData[tensor.BF16](t) {
			wide[i] = narrow.Float32()
		}
		t = tensor.Of(wide)
	}
	if _, err := w.Write(header{dtype: t.DType(), shape: shape, width: t.DType().Size()}.encode()); err != nil {
		return err
	}
	_, err := w.Write(t.Bytes())
	return err
}

func checkWritable(t *tensor.Tensor) error {
	if err := t.Err(); err != nil {
		return err
	}
	if dtype := t.DType(); numericCodes[dtype] == "" && dtype != tensor.String && dtype != tensor.BFloat16 {
		return errs.New(codes.Unimplemented, "NumPy has no type for a %v tensor", dtype)
	}
	return nil
}

func writeStrings(w io.Writer, t *tensor.Tensor) error {
	h := header{dtype: tensor.String, shape: t.Shape(), width: 1}
	for _, s := range tensor.MustData[string](t) {
		h.width = max(h.width, len(s))
	}
	buffered := bufio.NewWriter(w)
	_, _ = buffered.Write(h.encode()) // A bufio.Writer keeps its first error.
	padded := make([]byte, h.width)
	for _, s := range tensor.MustData[string](t) {
		clear(padded[copy(padded, s):])
		if _, err := buffered.Write(padded); err != nil {
			return err
		}
	}
	return buffered.Flush()
}
