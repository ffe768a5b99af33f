package tensor_test

import (
	"fmt"

	"github.com/tensortroupe/troupe/graph/tensor"
)

func ExampleOf() {
	numbers := []float32{1, 2, 3, 4, 5, 6}
	t := tensor.Of(numbers, 2, 3)
	numbers[0] = 9 // They share their memory.
	fmt.Println(t)
	fmt.Println(tensor.Of(numbers, 2, 2).Err())
	// Output:
	// float32[2,3] [[9 2 3] [4 5 6]]
	// 6 elements don't fit shape [2,2], which has 4
}

func ExampleFrom() {
	fmt.Println(tensor.From([][]string{{"a", "b"}, {"c", "d"}}))
	fmt.Printf("%.2f\n", tensor.From([]float64{1.0 / 3, 2.0 / 3}))
	// Output:
	// string[2,2] [["a" "b"] ["c" "d"]]
	// float64[2] [0.33 0.67]
}

func ExampleData() {
	t := tensor.From([][]int32{{1, 2}, {3, 4}})
	fmt.Println(tensor.Data[int32](t))
	fmt.Println(tensor.Data[float32](t))
	// Output:
	// [1 2 3 4] <nil>
	// [] the tensor holds int32, not float32
}

func ExampleAs() {
	fmt.Println(tensor.As[[][]int32](tensor.Of([]int32{1, 2, 3, 4}, 2, 2)))
	fmt.Println(tensor.As[float32](tensor.Scalar[float32](0.5)))
	// Output:
	// [[1 2] [3 4]] <nil>
	// 0.5 <nil>
}
