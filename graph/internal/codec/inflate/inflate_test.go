package inflate

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func open(stream []byte) *Reader {
	return NewReader(&op.Context{Env: &op.Env{Pool: new(tensor.Pool)}}, slices.Clone(stream))
}

// sample returns bytes of which some are rare enough for long codes, with matches of every length and distance.
func sample(random *rand.Rand, n int) (text []byte) {
	for len(text) < n {
		text = append(text, byte(8*bits.TrailingZeros32(random.Uint32())+random.IntN(8)))
		if random.IntN(20) == 0 {
			distance := 1 + random.IntN(min(len(text), 1<<random.IntN(16)))
			for range random.IntN(1 << random.IntN(10)) {
				text = append(text, text[len(text)-distance])
			}
		}
	}
	return text[:n]
}

func compressed(t testing.TB, text []byte, level int) []byte {
	var stream bytes.Buffer
	w, err := zlib.NewWriterLevel(&stream, level)
	expect.OK(t, err)
	_, err = w.Write(text)
	expect.OK(t, errors.Join(err, w.Close()))
	return stream.Bytes()
}

var levels = []int{zlib.HuffmanOnly, zlib.NoCompression, zlib.BestSpeed, zlib.DefaultCompression}

func TestStreamsGiveBackTheirBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{0, 1, 40, 3000, windowSize, 4 * windowSize} {
		for _, level := range levels {
			text := sample(random, n)
			stream := compressed(t, text, level)
			for _, r := range []io.Reader{open(stream), iotest.OneByteReader(open(stream))} {
				if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, text) {
					t.Errorf("%d bytes at level %d: got %d that differ, and error %v", n, level, len(got), err)
				}
			}
		}
	}
}

func TestEveryTruncationIsNamed(t *testing.T) {
	for _, level := range levels {
		stream := compressed(t, sample(rand.New(rand.NewPCG(3, 4)), 1000), level)
		for n := range stream {
			if _, err := io.ReadAll(open(stream[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%d of %d bytes at level %d: got %v", n, len(stream), level, err)
			}
		}
	}
}

// checkAgainstZlib compares the bytes before any damage, and whether there is some.
func checkAgainstZlib(t *testing.T, stream []byte) {
	var want []byte
	reference, wantErr := zlib.NewReader(bytes.NewReader(stream))
	if wantErr == nil {
		want, wantErr = io.ReadAll(reference)
	}
	got, err := io.ReadAll(open(stream))
	if errors.Is(err, io.ErrUnexpectedEOF) { // The two may give up at different places before the cut.
		got, want = got[:min(len(got), len(want))], want[:min(len(got), len(want))]
	}
	if (err == nil) != (wantErr == nil) || !bytes.Equal(got, want) {
		t.Fatalf("%x: got %d bytes and %v, want %d and %v", stream, len(got), err, len(want), wantErr)
	}
}

func TestDamageIsFoundWhereZlibFindsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, n := range []int{30, 2000} {
		for _, level := range levels {
			stream := compressed(t, sample(random, n), level)
			for bit := range min(8*len(stream), 800) {
				damaged := slices.Clone(stream)
				damaged[bit/8] ^= 1 << (bit % 8)
				checkAgainstZlib(t, damaged)
			}
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, level := range levels {
		f.Add(compressed(f, sample(rand.New(rand.NewPCG(7, 8)), 300), level))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		if len(stream) < 2 || stream[1]&0x20 == 0 { // Package zlib takes an empty dictionary, which PNG forbids.
			checkAgainstZlib(t, stream)
		}
	})
}
