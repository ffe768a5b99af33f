package npy_test

import (
	"bytes"
	"fmt"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func Example() {
	var file bytes.Buffer
	err := npy.Write(&file, tensor.From([][]int32{{1, 2}, {3, 4}}))
	if err != nil {
		panic(err)
	}
	fmt.Println(npy.Read(&file))
	// Output: int32[2,2] [[1 2] [3 4]] <nil>
}
