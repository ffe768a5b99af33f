package npy_test

import (
	"bytes"
	"testing"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func FuzzWhatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	for _, seed := range []*tensor.Tensor{tensor.Of([]float32{1, 2, 3, 4}, 2, 2), tensor.Of([]string{"a", "bc"}), tensor.Scalar(true)} {
		var array, archive bytes.Buffer
		expect.OK(f, npy.Write(&array, seed))
		expect.OK(f, npy.WriteArchive(&archive, map[string]*tensor.Tensor{"x": seed}))
		f.Add(array.Bytes())
		f.Add(bytes.Replace(array.Bytes(), []byte("False"), []byte("True "), 1)) // in Fortran's order
		f.Add(archive.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := npy.Read(bytes.NewReader(data))
		if err != nil {
			if value, err = npy.ReadMember(bytes.NewReader(data), int64(len(data)), "x"); err != nil {
				return
			}
		}
		var written bytes.Buffer
		expect.OK(t, npy.Write(&written, value))
		again, err := npy.Read(&written)
		expect.OK(t, err)
		expect.Equal(t, "the tensor", again.String(), value.String())
	})
}
