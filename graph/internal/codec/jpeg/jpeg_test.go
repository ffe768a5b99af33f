package jpeg

import (
	"bytes"
	"fmt"
	"image"
	stdjpeg "image/jpeg"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tensortroupe/troupe/graph/internal/simd"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/parallel"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// sameOnEveryPath checks that each path gives the bytes that plain Go does.
func sameOnEveryPath(t *testing.T, what string, compute func() []uint8) {
	t.Helper()
	defer func(chosen simd.Path) { path = chosen }(path)
	path = simd.Go
	want := compute()
	for _, path = range simd.Supported()[1:] {
		if !bytes.Equal(compute(), want) {
			t.Errorf("%s: %v differs from plain Go", what, path)
		}
	}
}

func noise(random *rand.Rand, n int) []uint8 {
	samples := make([]uint8, n)
	for i := range samples {
		samples[i] = uint8(random.Int())
	}
	return samples
}

func TestVectorIDCTsWrapAndSaturateAsPlainGoDoes(t *testing.T) {
	const cols = 16 * blockGroup
	random := rand.New(rand.NewPCG(1, 2))
	for kind, size := range []int{8, 8, 4, 2} {
		transform, routine := chooseIDCT(size, kind > 0)
		for bits := range 16 {
			p := component{cols: cols, blockSize: size, stride: size*cols + rowSlack, idct: transform, routine: routine}
			for i := range p.multipliers {
				p.multipliers[i] = int16(1 + random.IntN(8))
			}
			blocks := make([]block, cols)
			for i := range blocks {
				for k := range []int{1, 8, 64}[random.IntN(3)] {
					blocks[i][k] = int16(random.Int()) >> bits
				}
				blocks[i][random.IntN(64)] += int16(i % 2)
			}
			sameOnEveryPath(t, fmt.Sprintf("routine %d on %d bits", routine, 16-bits), func() []uint8 {
				p.plane = make([]uint8, size*p.stride)
				p.transform(blocks, 0)
				var samples []uint8
				for row := range slices.Chunk(p.plane, p.stride) {
					samples = append(samples, row[:cols*p.blockSize]...)
				}
				return samples
			})
		}
	}
}

func TestVectorRowsMatchPlainGoAndStayInBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for width := 1; width < 5*minRow; width++ {
		a, b, c := noise(random, width), noise(random, width), noise(random, width)
		for name, fill := range map[string]func(out []uint8){
			"double":       func(out []uint8) { double(out, a, b, 8, 7) },
			"repeatAcross": func(out []uint8) { repeatAcross(out, a, 2) },
			"interleave":   func(out []uint8) { interleave(out, a, b, c) },
			"yccToRGB":     func(out []uint8) { yccToRGB(out, [maxComponents][]uint8{a, b, c}) },
		} {
			sameOnEveryPath(t, fmt.Sprint(name, " of ", width), func() []uint8 {
				guarded := bytes.Repeat([]uint8{0xa5}, 3*width+128)
				fill(guarded[64:][:3*width])
				return guarded
			})
		}
	}
}

func TestReadingAheadChangesNoCoefficient(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	coefficients := func(file string, readsAhead bool) []block {
		d, s, err := open(&op.Context{Env: &op.Env{Pool: new(tensor.Pool), Threads: parallel.NewPool(1)}}, file, Options{})
		expect.OK(t, err)
		if d.buffered = true; readsAhead {
			d.findEnd()
		}
		expect.OK(t, d.allocate(nil))
		r, err := d.beginScan(s)
		expect.OK(t, err)
		expect.OK(t, r.read(r.rows))
		return d.components[0].blocks
	}
	for _, quality := range []int{20, 50, 90, 100} {
		var encoded bytes.Buffer
		picture := &image.Gray{Pix: noise(random, 203*170), Stride: 203, Rect: image.Rect(0, 0, 203, 170)}
		expect.OK(t, stdjpeg.Encode(&encoded, picture, &stdjpeg.Options{Quality: quality}))
		for damaged := range 20 {
			file := encoded.String()
			expect.Equal(t, fmt.Sprint("coefficients with ", damaged, " damaged bytes"), coefficients(file, true), coefficients(file, false))
			encoded.Bytes()[len(file)/2+random.IntN(len(file)/2-2)] = uint8(random.Int())
		}
	}
}

func TestBandsMakeTheWholeImage(t *testing.T) {
	const height, width = 501, 403
	var encoded bytes.Buffer
	picture := &image.RGBA{Pix: noise(rand.New(rand.NewPCG(7, 8)), 4*height*width), Stride: 4 * width, Rect: image.Rect(0, 0, width, height)}
	expect.OK(t, stdjpeg.Encode(&encoded, picture, nil))
	c := &op.Context{Env: &op.Env{Pool: new(tensor.Pool), Threads: parallel.NewPool(2)}}
	for _, ratio := range []int{1, 2, 8} {
		options := Options{Channels: 3, Ratio: ratio, FancyUpscaling: true}
		got, err := Decode(c, encoded.String(), options)
		expect.OK(t, err)

		d, s, err := open(c, encoded.String(), options)
		expect.OK(t, err)
		d.buffered = true
		expect.OK(t, d.allocate(d.components))
		expect.OK(t, d.readAllScans(s))
		whole := output{image: c.Temp(tensor.Uint8, got.Shape()), inputs: d.components, convert: yccToRGB}
		if whole.render(0, got.Shape()[0]); !bytes.Equal(got.Bytes(), whole.image.Bytes()) {
			t.Errorf("at ratio %d, bands give other pixels than the whole planes do", ratio)
		}
	}
}
