package signal

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
)

func ints(values ...int32) *tensor.Tensor { return tensor.Of(values) }

// byDefinition returns the first so many columns of a matrix's 2-D spectrum.
func byDefinition(signal []complex128, rows, cols, kept int) *tensor.Tensor {
	spectrum := make([]complex128, rows*kept)
	for k := range spectrum {
		for i, value := range signal {
			turns := float64(k/kept*(i/cols))/float64(rows) + float64(k%kept*(i%cols))/float64(cols)
			spectrum[k] += value * cmplx.Rect(1, -2*math.Pi*turns)
		}
	}
	return tensor.Of(spectrum, rows, kept)
}

func TestTransformsAgreeWithTheDefinition(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	double := op.With("Treal", tensor.Float64, "Tcomplex", tensor.Complex128)
	for range 40 {
		rows, cols := 1+random.IntN(7), 1+random.IntN(16)
		reals, widened, mixed := make([]float64, rows*cols), make([]complex128, rows*cols), make([]complex128, rows*cols)
		for i := range reals {
			reals[i] = random.NormFloat64()
			widened[i], mixed[i] = complex(reals[i], 0), complex(reals[i], random.NormFloat64())
		}
		whole, half, lengths := byDefinition(mixed, rows, cols, cols), byDefinition(widened, rows, cols, cols/2+1), ints(int32(rows), int32(cols))
		d.Gives(whole, "FFT2D", nil, tensor.Of(mixed, rows, cols))
		d.Gives(tensor.Of(mixed, rows, cols), "IFFT2D", nil, whole)
		d.Gives(half, "RFFT2D", double, tensor.Of(reals, rows, cols), lengths)
		d.Gives(tensor.Of(reals, rows, cols), "IRFFT2D", double, half, lengths)
	}
}

// A pure tone has one bin, so long transforms can be checked without the quadratic definition.
func TestEveryKindOfLengthIsAccurate(t *testing.T) {
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	double := op.With("Treal", tensor.Float64, "Tcomplex", tensor.Complex128)
	for _, length := range []int{49, 97, 101, 2 * 101, 3 * 5 * 7 * 11, 257, 383, 509, 101 * 103, 48000, 48017} {
		tones, spectrum := make([]complex128, length), make([]complex128, length)
		reals, half := make([]float64, length), make([]complex128, length/2+1)
		for range 3 {
			k, amplitude := 1+random.IntN((length-1)/2), complex(random.NormFloat64(), random.NormFloat64())
			spectrum[k], half[k] = spectrum[k]+amplitude, half[k]+amplitude/2
			for i := range tones {
				tones[i] += amplitude * cmplx.Rect(1/float64(length), 2*math.Pi*float64(int64(k)*int64(i)%int64(length))/float64(length))
				reals[i] = real(tones[i])
			}
		}
		kerneltest.Near(t, d.Run("FFT", nil, tensor.Of(tones))[0], tensor.Of(spectrum), 1e-14)
		kerneltest.Near(t, d.Run("IFFT", nil, tensor.Of(spectrum))[0], tensor.Of(tones), 1e-15)
		kerneltest.Near(t, d.Run("RFFT", double, tensor.Of(reals), ints(int32(length)))[0], tensor.Of(half), 1e-14)
		kerneltest.Near(t, d.Run("IRFFT", double, tensor.Of(half), ints(int32(length)))[0], tensor.Of(reals), 1e-15)
	}
}

func TestBatchesGiveEachLineItsOwnBits(t *testing.T) {
	defer func(chosen simd.Path) { path = chosen }(path)
	for _, path = range simd.Supported() {
		checkBatches[float32, complex64](t, 1e-5)
		checkBatches[float64, complex128](t, 1e-12)
	}
}

func checkBatches[R float32 | float64, C complex64 | complex128](t *testing.T, tolerance float64) {
	t.Helper()
	d, random := kerneltest.New(t, Ops()), rand.New(rand.NewPCG(1, 2))
	attrs := op.With("Treal", tensor.DTypeOf[R](), "Tcomplex", tensor.DTypeOf[C]())
	for _, length := range []int{1, 2, 3, 14, 40, 45, 77, 101, 2 * 101, 256} {
		const lines = 27
		signal, bins := make([]R, lines*length), length/2+1
		for i := range signal {
			signal[i] = R(random.NormFloat64() / math.Sqrt(float64(length)))
		}
		batch := d.Run("RFFT", attrs, tensor.Of(signal, lines, length), ints(int32(length)))[0]
		kerneltest.Near(t, d.Run("IRFFT", attrs, batch, ints(int32(length)))[0], tensor.Of(signal, lines, length), tolerance)
		for _, line := range []int{0, lines - 1} {
			samples, widened, want := signal[line*length:][:length], make([]complex128, length), make([]C, bins)
			for i, sample := range samples {
				widened[i] = complex(float64(sample), 0)
			}
			for k, z := range tensor.MustData[complex128](byDefinition(widened, 1, length, bins)) {
				want[k] = C(z)
			}
			alone := d.Run("RFFT", attrs, tensor.Of(samples), ints(int32(length)))[0]
			kerneltest.Near(t, alone, tensor.Of(want), tolerance)
			kerneltest.Near(t, alone, tensor.Of(tensor.MustData[C](batch)[line*bins:][:bins]), 0)
		}
	}
}

func TestLengthsCropTheInput(t *testing.T) {
	d, signal := kerneltest.New(t, Ops()), tensor.Of([]float32{1, 2, 9, 5, 3, 9}, 2, 3)
	d.Gives(tensor.Of([]complex64{3, -1, 8, 2}, 2, 2), "RFFT", nil, signal, ints(2))
	d.Gives(tensor.Of([]float32{1, 2, 5, 3}, 2, 2), "IRFFT", nil, tensor.Of([]complex64{3, -1, 9, 8, 2, 9}, 2, 3), ints(2))
	d.Gives(tensor.Of([]complex64{3, -1, 8, 2}, 2, 1, 2), "RFFT2D", nil, tensor.Of([]float32{1, 2, 9, 9, 9, 9, 5, 3, 9, 9, 9, 9}, 2, 2, 3), ints(1, 2))
	d.Gives(tensor.Of(make([]complex64, 3)), "RFFT", nil, tensor.Of([]float32{}), ints(4))
	d.Fails(codes.InvalidArgument, "at least shape [2,4]", "RFFT", nil, signal, ints(4))
	d.Fails(codes.InvalidArgument, "negative", "RFFT", nil, signal, ints(-1))
	d.Fails(codes.InvalidArgument, "rank 3", "RFFT3D", nil, signal, ints(1, 1, 1))
}

func TestSpectrogram(t *testing.T) {
	d, audio := kerneltest.New(t, Ops()), tensor.Of([]float32{1, 0, 1, 0, 1, 0, 1, 0, 1, 3, 1, 0}, 6, 2)
	// A Hann window of 4 is 0, 0.5, 1, 0.5.
	d.Gives(tensor.Of([]float32{2, 1, 0, 2, 1, 0, 0, 0, 0, 3, 3, 3}, 2, 2, 3), "AudioSpectrogram", op.With("window_size", 4, "stride", 2), audio)
	d.Gives(tensor.Of([]float32{4, 1, 0, 0, 0, 0}, 2, 1, 3), "AudioSpectrogram", op.With("window_size", 4, "stride", 3, "magnitude_squared", true), audio)
	d.Gives(tensor.Of([]float32{}, 2, 0, 5), "AudioSpectrogram", op.With("window_size", 7, "stride", 2), audio)
	d.Fails(codes.InvalidArgument, "stride at least 1", "AudioSpectrogram", op.With("window_size", 4, "stride", 0), audio)
}

func TestMfccIsTensorFlows(t *testing.T) {
	d, attrs := kerneltest.New(t, Ops()), op.With("filterbank_channel_count", 4, "dct_coefficient_count", 3)
	power := tensor.Of([]float32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, 1, 1, 17)
	d.Gives(tensor.Of([]float32{4.938329, -1.5822798, -0.101442456}, 1, 1, 3), "Mfcc", attrs, power, tensor.Scalar[int32](8000))
	d.Gives(tensor.Of(make([]float32, 3), 1, 1, 3), "Mfcc", attrs, power, tensor.Scalar[int32](6000))
	d.Fails(codes.InvalidArgument, "positive sample_rate", "Mfcc", attrs, power, tensor.Scalar[int32](0))
}

func TestDecodeWav(t *testing.T) {
	const file = "RIFF\x32\x00\x00\x00WAVE" + "JUNK\x01\x00\x00\x00?\x00" +
		"fmt \x10\x00\x00\x00" + "\x01\x00\x01\x00\x40\x1f\x00\x00\x80\x3e\x00\x00\x02\x00\x10\x00" +
		"data\x04\x00\x00\x00" + "\x00\x40\x00\x80"
	d := kerneltest.New(t, Ops())
	got := d.Run("DecodeWav", nil, tensor.Scalar(file))
	kerneltest.Near(t, got[0], tensor.Of([]float32{0.5, -1}, 2, 1), 0)
	kerneltest.Near(t, got[1], tensor.Scalar[int32](8000), 0)
	d.Gives(tensor.Of([]float32{0.5, 0.5, -1, -1, 0, 0}, 3, 2), "DecodeWav", op.With("desired_channels", 2, "desired_samples", 3), tensor.Scalar(file))
	d.Gives(got[0], "DecodeWav", nil, tensor.Scalar(strings.Replace(file, "?\x00", "?", 1))) // without the pad byte
	for length := range len(file) {
		d.Fails(codes.InvalidArgument, "WAV", "DecodeWav", nil, tensor.Scalar(file[:length]))
	}
}
