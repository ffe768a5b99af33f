package tensor

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/messages/errs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func printsAs(t *testing.T, value any, want string) {
	t.Helper()
	if got := fmt.Sprint(value); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func wantError(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	if errs.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%v), want %v with %q", errs.Code(err), err, code, words)
	}
}

func panics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

func allDTypes() (dtypes []DType) {
	for d := range DType(refOffset) {
		if d.Size() > 0 {
			dtypes = append(dtypes, d)
		}
	}
	return dtypes
}

func TestViewsShareMemoryAndClonesDoNot(t *testing.T) {
	data, shape := []int32{0, 1, 2, 3, 4, 5}, Shape{2, 3}
	matrix := must(Shaped(data, shape))
	column, row, clone := must(matrix.Reshape(Shape{6, 1})), must(matrix.View(3, Shape{3})), matrix.Clone()
	data[4], shape[0] = 9, 7
	must(Data[int32](row))[0] = 8
	printsAs(t, matrix, "int32[2,3] [[0 1 2] [8 9 5]]")
	printsAs(t, column, "int32[6,1] [[0] [1] [2] [8] [9] [5]]")
	printsAs(t, clone, "int32[2,3] [[0 1 2] [3 4 5]]")
	printsAs(t, must(matrix.View(6, Shape{0})), "int32[0] []")
}

func TestMisuseIsAnError(t *testing.T) {
	vector, misfit := Of([]float32{1, 2, 3}), Of([]float32{1, 2, 3}, 2, 2)
	for _, c := range []struct {
		err   error
		words string
	}{
		{misfit.Err(), "3 elements don't fit shape [2,2]"},
		{misfit.Clone().Err(), "don't fit"},
		{errorOf(Data[float32](misfit)), "don't fit"},
		{errorOf(Data[float32](nil)), "nil"},
		{errorOf(Data[float32](&Tensor{})), "zero value"},
		{errorOf(Data[int32](vector)), "holds float32, not int32"},
		{errorOf(vector.Reshape(Shape{-1, -3})), "negative"},
		{errorOf(vector.View(2, Shape{2})), "outside"},
		{errorOf(vector.View(-1, Shape{1})), "outside"},
		{errorOf(vector.View(math.MaxInt, Shape{1})), "outside"},
	} {
		wantError(t, c.err, codes.InvalidArgument, c.words)
	}
	if !panics(func() { MustData[int32](vector) }) || !panics(func() { Copy(vector, 0, Of([]int32{1}), 0, 1) }) {
		t.Error("a tensor of the wrong type was accepted")
	}
	if !panics(func() { Copy(must(vector.View(0, Shape{1})), 0, vector, 0, 2) }) {
		t.Error("Copy wrote past the end of a view")
	}
}

func TestHostileSizesAreRefused(t *testing.T) {
	for _, c := range []struct {
		dtype DType
		shape Shape
		code  codes.Code
		words string
	}{
		{Float32, Shape{-2}, codes.InvalidArgument, "[-2]"},
		{Float32, Shape{1 << 32, 1 << 32}, codes.InvalidArgument, "too many"},
		{Float32, Shape{0, 1 << 62, 2}, codes.InvalidArgument, "too many"},
		{Float32, make(Shape, MaxRank+1), codes.InvalidArgument, "rank 255"},
		{Uint8, Shape{MaxBytes + 1}, codes.ResourceExhausted, "16 GiB"},
		{String, Shape{MaxBytes / 8}, codes.ResourceExhausted, "16 GiB"},
		{Complex128, Shape{1 << 60}, codes.ResourceExhausted, "16 GiB"}, // Its bytes wrap to 0.
		{Invalid, nil, codes.Unimplemented, "invalid"},
		{Float32.Ref(), nil, codes.Unimplemented, "float32_ref"},
		{-1, nil, codes.Unimplemented, "dtype(-1)"},
	} {
		wantError(t, errorOf(New(c.dtype, c.shape)), c.code, c.words)
		wantError(t, errorOf(new(Pool).Get(c.dtype, c.shape)), c.code, c.words)
		p := (&Tensor{dtype: c.dtype, shape: c.shape}).Proto()
		if err := errorOf(FromProto(p)); errs.Code(err) != c.code {
			t.Errorf("a proto of %v%v gave %v", c.dtype, c.shape, err)
		}
	}
}

func TestString(t *testing.T) {
	long := make([]uint8, 101)
	long[0], long[100] = 1, 2
	printsAs(t, Of(long), "uint8[101] [1 0 0 ... 0 0 2]")
	printsAs(t, Scalar("a\n"), `string[] "a\n"`)
	printsAs(t, Of([]F16{ToF16(0.5)}, 1, 1, 1, 1, 1), "float16[1,1,1,1,1] [[[[[0.5]]]]]")
	printsAs(t, Scalar(Handle{Name: "v", Device: "d"}), `resource[] <"v" on "d">`)
	printsAs(t, Of([]Box{{}, {&Encoded{Type: "list"}}}), `variant[2] [<empty> <"list">]`)
	printsAs(t, (*Tensor)(nil), "invalid tensor: the tensor is nil")
}

func TestDTypesParseAsTheyPrint(t *testing.T) {
	for _, d := range allDTypes() {
		if parsed, ok := ParseDType(d.String()); !ok || parsed != d {
			t.Errorf("%v parses as %v", d, parsed)
		}
		if ref := d.Ref(); d.IsRef() || !ref.IsRef() || ref.Base() != d || ref.Ref() != ref {
			t.Errorf("the reference to %v is %v", d, ref)
		}
	}
	if d, ok := ParseDType("float"); ok {
		t.Errorf("float parses as %v", d)
	}
}

func TestBF16RoundsToNearestEven(t *testing.T) {
	for bits, want := range map[uint32]BF16{
		0x3f807fff: 0x3f80, 0x3f808000: 0x3f80, 0x3f808001: 0x3f81, 0x3f818000: 0x3f82,
		0x80000000: 0x8000, 0x7f7fffff: 0x7f80, 0x7f800001: 0x7fc0, 0xffffffff: 0xffff,
	} {
		if got := ToBF16(math.Float32frombits(bits)); got != want {
			t.Errorf("%#x rounds to %#x, want %#x", bits, uint16(got), uint16(want))
		}
	}
}

func TestPartialShapes(t *testing.T) {
	var unknown PartialShape
	rows, columns := Ranked(2, Unknown), Ranked(Unknown, 3)
	printsAs(t, must(rows.Merge(columns)), "[2,3]")
	printsAs(t, must(unknown.Merge(rows)), "[2,?]")
	printsAs(t, must(rows.Merge(unknown)), "[2,?]")
	wantError(t, errorOf(rows.Merge(Ranked(3, 3))), codes.InvalidArgument, "[2,?] and [3,3]")
	wantError(t, errorOf(rows.Merge(Ranked(2))), codes.InvalidArgument, "[2,?] and [2]")
	printsAs(t, Ranked(2, 3).Relax(Ranked(2, 4)), "[2,?]")
	printsAs(t, rows.Relax(Ranked(2)), "[...]")
	printsAs(t, []int{rows.Dim(0), columns.Dim(-1), rows.Dim(2), rows.Dim(-3), unknown.Dim(0)}, "[2 3 -1 -1 -1]")
	printsAs(t, []bool{unknown.Admits(Shape{1}), rows.Admits(Shape{2, 0}), rows.Admits(Shape{3, 0}), rows.Admits(Shape{2})}, "[true true false false]")
	printsAs(t, ShapeFromProto(nil), "[]")
	for _, p := range []PartialShape{unknown, rows, Ranked(), Ranked(0, 5)} {
		printsAs(t, ShapeFromProto(p.Proto()), p.String())
		if _, full := p.Full(); full != !slices.Contains([]string{"[...]", "[2,?]"}, p.String()) {
			t.Errorf("%v is full: %v", p, full)
		}
	}
}
