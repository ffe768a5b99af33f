package vector

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/subnormal"
)

// onEachPath runs a test with each of the processor's kinds of instruction, and subnormals flushed as in a kernel.
func onEachPath(t *testing.T, test func(t *testing.T)) {
	defer func(chosen simd.Path) { path = chosen }(path)
	for _, path = range simd.Supported() {
		t.Run(path.String(), func(t *testing.T) {
			defer subnormal.Flush().Restore()
			test(t)
		})
	}
}

func (f *Function) String() string { return fmt.Sprint(f.Name, f.In, f.Out) }

// array is elements of any type.
type array struct {
	tensor.DType
	bytes []byte
}

func newArray(t tensor.DType, n int) array {
	words := make([]uint64, n)
	return array{t, unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), n*t.Size())}
}

func (a array) operand(first, stride int) Operand {
	return Operand{unsafe.Pointer(&a.bytes[first*a.Size()]), stride * a.Size(), a.Size()}
}

func (a array) raw(i int) []byte { return a.bytes[i*a.Size():][:a.Size()] }

func element[T any](a array, i int) *T { return (*T)(unsafe.Pointer(&a.raw(i)[0])) }

func (a array) isFloat() bool {
	return slices.Contains([]tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32, tensor.Float64}, a.DType)
}

func (a array) float(i int) float64 {
	switch a.DType {
	case tensor.Float16:
		return float64(element[tensor.F16](a, i).Float32())
	case tensor.BFloat16:
		return float64(element[tensor.BF16](a, i).Float32())
	case tensor.Float32:
		return float64(*element[float32](a, i))
	case tensor.Float64:
		return *element[float64](a, i)
	}
	return float64(a.int(i))
}

func (a array) int(i int) (n int64) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&n)), 8), a.raw(i))
	if shift := 64 - 8*a.Size(); a.String()[0] == 'i' {
		return n << shift >> shift
	}
	return n
}

func (a array) setInt(i int, n int64) { copy(a.raw(i), unsafe.Slice((*byte)(unsafe.Pointer(&n)), 8)) }

func (a array) setFloat(i int, f float64) {
	switch a.DType {
	case tensor.Float16:
		*element[tensor.F16](a, i) = tensor.ToF16(float32(f))
	case tensor.BFloat16:
		*element[tensor.BF16](a, i) = tensor.ToBF16(float32(f))
	case tensor.Float32:
		*element[float32](a, i) = float32(f)
	case tensor.Float64:
		*element[float64](a, i) = f
	default:
		a.setInt(i, int64(f))
	}
}

var edges = []float64{0, math.Copysign(0, -1), 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1.5, 2.5, 6, math.Inf(1), math.Inf(-1), math.NaN(), 88.7, -87.3, 709.7, -708, math.MaxFloat32, math.Pi, 1e-37}

// samples returns n elements from a type's whole range, and most from where functions are interesting. They start
// with the edges, each so many times, so that two operands can have all their pairs. None is subnormal.
func samples(random *rand.Rand, t tensor.DType, n, each int) array {
	a := newArray(t, n)
	for i := range n {
		switch kind := random.IntN(6); {
		case t == tensor.Bool:
			a.setInt(i, int64(kind%2))
		case !a.isFloat():
			a.setInt(i, int64(random.Uint64())>>random.IntN(64))
		case i < len(edges)*len(edges) && each > 0:
			a.setFloat(i, edges[i/each%len(edges)])
		case kind == 0:
			a.setInt(i, int64(random.Uint64()))
		case kind == 1:
			a.setFloat(i, float64(random.IntN(21)-10))
		default:
			a.setFloat(i, (2*random.Float64()-1)*[]float64{1, 4, 30, 800}[kind-2])
		}
		if least := map[bool]float64{false: 0x1p-126, true: 0x1p-1022}[t == tensor.Float64]; a.isFloat() && math.Abs(a.float(i)) < least {
			a.setFloat(i, math.Copysign(0, a.float(i)))
		}
	}
	return a
}

func operandsFor(f *Function, n int, withEdges bool) (in []array) {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	for k, t := range f.In {
		in = append(in, samples(random, t, n, map[bool]int{true: 1 + k%2*(len(edges)-1)}[withEdges]))
	}
	for i := 0; f.CanFail() && i < n; i++ {
		if in[1].int(i) == 0 {
			in[1].setInt(i, -1)
		}
	}
	return in
}

func call(t *testing.T, f *Function, z Operand, in []Operand, rows, cols int) {
	in = append(in, Operand{}, Operand{})
	if err := f.Call(&Args{Z: z, X: in[0], Y: in[1], W: in[2], Rows: rows, Cols: cols}); err != nil {
		t.Fatal(f, err)
	}
}

func TestAResultDoesNotDependOnItsPlaceAndNothingElseIsWritten(t *testing.T) {
	const rows, stride, guard = 3, 150, 0xa5
	onEachPath(t, func(t *testing.T) {
		for i := range functions {
			f := &functions[i]
			in := operandsFor(f, rows*stride, false)
			for turn, cols := range []int{1, 3, 7, 16, 21, 47, 64, 149} {
				z, one, repeated := newArray(f.Out, rows*stride), newArray(f.Out, 1), turn%(len(in)+1)
				copy(z.bytes, bytes.Repeat([]byte{guard}, len(z.bytes)))
				operands := func(row, col, step int) (all []Operand) {
					for k, a := range in {
						if k == repeated && len(in) > 1 {
							all = append(all, a.operand(row*stride, stride))
							all[k].Step *= step
						} else {
							all = append(all, a.operand(row*stride+col, stride))
						}
					}
					return all
				}
				call(t, f, z.operand(1, stride), operands(0, 0, 0), rows, cols)
				for at := range rows * stride {
					want := bytes.Repeat([]byte{guard}, f.Out.Size())
					if col := at%stride - 1; col >= 0 && col < cols {
						call(t, f, one.operand(0, 0), operands(at/stride, col, 1), 1, 1)
						want = one.raw(0)
					}
					if !bytes.Equal(z.raw(at), want) {
						t.Fatalf("%v of %d columns: element %d is %x, and alone %x", f, cols, at, z.raw(at), want)
					}
				}
			}
		}
	})
}

func TestAnIntegerDivisorOfZeroIsAnError(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		for _, name := range []string{"Div", "FloorDiv", "Mod", "FloorMod"} {
			for _, zero := range []int{0, 20, 36} {
				z, y := make([]int32, 37), slices.Repeat([]int32{3}, 37)
				y[zero] = 0
				if Find(name, tensor.Int32).Call(&Args{Z: Matrix(z, 0, 1, 37), X: Matrix(y, 0, 1, 37), Y: Matrix(y, 0, 1, 37), Rows: 1, Cols: 37}) == nil {
					t.Errorf("%s took a zero at %d", name, zero)
				}
			}
		}
	})
}

func TestReductionsAgreeWithALoop(t *testing.T) {
	const rows, stride = 19, 300
	random := rand.New(rand.NewPCG(2, 2))
	onEachPath(t, func(t *testing.T) {
		for _, r := range reductions {
			combine := map[string]func(total, x float64) float64{
				"Sum": func(a, x float64) float64 { return a + x }, "SumOfSquares": func(a, x float64) float64 { return a + x*x },
				"Prod": func(a, x float64) float64 { return a * x }, "Max": math.Max, "Min": math.Min,
				"Largest": func(a, x float64) float64 { return either(x > a, x, a) },
			}[r.Name]
			x := newArray(r.In, rows*stride)
			for i := range rows * stride { // Their sums and products are exact.
				if x.setFloat(i, float64(random.IntN(200)-90)); r.Name == "Prod" {
					x.setFloat(i, []float64{2, -1, 1}[min(random.IntN(40), 2)])
				}
			}
			if x.isFloat() {
				x.setFloat(5*stride+2, math.NaN())
			}
			for _, cols := range []int{1, 3, 8, 17, 64, 299} {
				across, down := newArray(r.Total, rows), newArray(r.Total, cols+1)
				identity := map[string]float64{"Prod": 1, "Max": -1e3, "Largest": -1e3, "Min": 1e3}[r.Name]
				wantAcross, wantDown := slices.Repeat([]float64{identity}, rows), append(slices.Repeat([]float64{identity}, cols), 7)
				down.setFloat(cols, wantDown[cols])
				r.Rows(across.operand(0, 1), x.operand(0, stride), rows, cols)
				r.Columns(down.operand(0, 0), x.operand(0, stride), 2, cols, false)
				r.Columns(down.operand(0, 0), x.operand(2*stride, stride), rows-2, cols, true)
				for i := range rows * cols {
					value := x.float(i/cols*stride + i%cols)
					wantAcross[i/cols], wantDown[i%cols] = combine(wantAcross[i/cols], value), combine(wantDown[i%cols], value)
				}
				for i, want := range slices.Concat(wantAcross, wantDown) {
					all := array{r.Total, slices.Concat(across.bytes, down.bytes)}
					if got := all.float(i); got != want && !(math.IsNaN(got) && math.IsNaN(want)) {
						t.Fatalf("%s of %v, %d columns: total %d is %v, not %v", r.Name, r.In, cols, i, got, want)
					}
				}
			}
		}
	})
}

func TestCopiesAndTransposesMoveJustTheirBlock(t *testing.T) {
	onEachPath(t, func(t *testing.T) {
		checkMoves[uint8](t)
		checkMoves[uint16](t)
		checkMoves[uint32](t)
		checkMoves[uint64](t)
	})
}

func checkMoves[T uint8 | uint16 | uint32 | uint64](t *testing.T) {
	const stride = 301
	from := make([]T, stride*stride)
	for i := range from {
		from[i] = T(uint64(i)*0x9e3779b97f4a7c15>>7) | 1
	}
	for _, size := range [][2]int{{1, 1}, {2, 3}, {5, 7}, {8, 4}, {9, 13}, {17, 33}, {33, 16}, {70, 21}, {3, 300}} {
		rows, cols := size[0], size[1]
		copied, transposed, wantCopied, wantTransposed := make([]T, len(from)), make([]T, len(from)), make([]T, len(from)), make([]T, len(from))
		CopyRows(copied[1:], stride-1, from, stride, rows, cols)
		Transpose(transposed[1:], stride-1, from, stride, rows, cols)
		for i := range rows {
			for j, value := range from[i*stride:][:cols] {
				wantCopied[1+i*(stride-1)+j], wantTransposed[1+j*(stride-1)+i] = value, value
			}
		}
		if !slices.Equal(copied, wantCopied) || !slices.Equal(transposed, wantTransposed) {
			t.Errorf("%d by %d of %T: the copy is right: %v; the transpose: %v", rows, cols, from[0], slices.Equal(copied, wantCopied), slices.Equal(transposed, wantTransposed))
		}
	}
}

func BenchmarkFunctions(b *testing.B) {
	const n = 2048
	for i := range functions {
		f := &functions[i]
		z, a := newArray(f.Out, n), Args{Rows: 1, Cols: n}
		for k, t := range f.In {
			x := newArray(t, n)
			for j := range n {
				x.setFloat(j, map[bool]float64{false: 1, true: 0.1 + 0.8*float64(j)/n}[x.isFloat()])
			}
			*[]*Operand{&a.X, &a.Y, &a.W}[k] = x.operand(0, 0)
		}
		a.Z = z.operand(0, 0)
		b.Run(f.String(), func(b *testing.B) {
			for b.Loop() {
				_ = f.Call(&a)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/element")
		})
	}
}
