package tensor

import (
	"fmt"
	"reflect"
	"testing"

	"google.golang.org/grpc/codes"
)

func survivesNesting[T any](t *testing.T, value T, printed string) {
	t.Helper()
	printsAs(t, From(value), printed)
	if back := must(As[T](From(value))); !reflect.DeepEqual(back, value) {
		t.Errorf("%#v came back as %#v", value, back)
	}
}

func TestGoValuesBecomeTensorsAndComeBack(t *testing.T) {
	type celsius float32
	survivesNesting(t, true, "bool[] true")
	survivesNesting(t, []byte{1, 2}, "uint8[2] [1 2]")
	survivesNesting(t, [][]int{{1, 2, 3}, {4, 5, 6}}, "int64[2,3] [[1 2 3] [4 5 6]]")
	survivesNesting(t, [2][][1]celsius{{{1}, {2}}, {{3}, {4}}}, "float32[2,2,1] [[[1] [2]] [[3] [4]]]")
	survivesNesting(t, [][]string{{"a"}, {""}}, `string[2,1] [["a"] [""]]`)
	survivesNesting(t, [1]F16{ToF16(0.5)}, "float16[1] [0.5]")
	survivesNesting(t, []Handle{{Name: "v"}}, `resource[1] [<"v" on "">]`)
	survivesNesting(t, [][]complex64{{}, {}}, "complex64[2,0] []")
	survivesNesting(t, [][][0]int8{{{}, {}}}, "int8[1,2,0] []")
	survivesNesting(t, [][3][]uint16{}, "uint16[0,3,0] []")
}

func TestNestedValuesShareNoMemoryWithTensors(t *testing.T) {
	given := []float32{1}
	x := From(given)
	given[0] = 2
	must(As[[]float32](x))[0] = 3
	printsAs(t, x, "float32[1] [1]")
}

func TestAppendingToARowLeavesTheNextAlone(t *testing.T) {
	rows := must(As[[][]int32](Of([]int32{1, 2}, 2, 1)))
	rows[0] = append(rows[0], 9)
	if want := [][]int32{{1, 9}, {2}}; !reflect.DeepEqual(rows, want) {
		t.Errorf("got %v, want %v", rows, want)
	}
}

func TestNestingAllocatesOnceForEachAxis(t *testing.T) {
	x := must(New(Float32, Shape{100, 100, 3}))
	var value [][][]float32
	as := testing.AllocsPerRun(2, func() { value = must(As[[][][]float32](x)) })
	from := testing.AllocsPerRun(2, func() { From(value) })
	if as > 16 || from > 16 {
		t.Errorf("As allocated %v times and From %v, for 10,000 rows", as, from)
	}
}

func TestValuesThatAreNoTensorAreRefused(t *testing.T) {
	type endless []endless
	wantError(t, From([][][]int32{{{1}, {2}}, {{3}, {}}}).Err(), codes.InvalidArgument, "the one at [1 1] has length 0, but the first at that depth has 1")
	wantError(t, From([][]int32{nil, {1}}).Err(), codes.InvalidArgument, "ragged")
	wantError(t, From(nil).Err(), codes.InvalidArgument, "nil")
	for _, value := range []any{[]any{1}, new(int), map[int]int{}, endless{}} {
		wantError(t, From(value).Err(), codes.InvalidArgument, fmt.Sprintf("%T can't stand for a tensor", value))
	}
	rows := make([][]float64, 1<<16)
	rows[0] = make([]float64, 1<<16)
	wantError(t, From(rows).Err(), codes.ResourceExhausted, "16 GiB")
}

func TestAsRefusesAnotherTypeRankOrLength(t *testing.T) {
	x := Of([]float32{1, 2}, 1, 2)
	for _, err := range []error{errorOf(As[[][]float64](x)), errorOf(As[[]float32](x)), errorOf(As[[][3]float32](x))} {
		wantError(t, err, codes.InvalidArgument, "the tensor is float32[1,2], which is not a []")
	}
	wantError(t, errorOf(As[any](x)), codes.InvalidArgument, "can't stand for a tensor")
	wantError(t, errorOf(As[int](nil)), codes.InvalidArgument, "nil")
	wantError(t, errorOf(As[[][]bool](Of([]bool{}, 1<<40, 0))), codes.ResourceExhausted, "16 GiB")
}

func TestAVerbAppliesToEachElement(t *testing.T) {
	got := fmt.Sprintf("%.1f, %02x, %.7s, %d", Of([]F16{ToF16(0.75)}), Of([]uint8{1, 255}), Scalar(1.5), (*Tensor)(nil))
	if want := "float16[1] [0.8], uint8[2] [01 ff], float64, invalid tensor: the tensor is nil"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
