package files

import (
	"context"
	"io"
	"slices"
)

// chunkBytes are written between polls.
const chunkBytes = 4 << 20

// Interruptible returns a file system in which writes fail soon after a context ends.
func Interruptible(ctx context.Context, fsys FS) FS { return interruptibleFS{fsys, ctx.Err} }

type interruptibleFS struct {
	FS
	poll func() error
}

func (i interruptibleFS) Create(path string) (io.WriteCloser, error) {
	file, err := i.FS.Create(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Writer
		io.Closer
	}{PollingWriter{file, i.poll}, file}, nil
}

// PollingWriter writes to W in chunks, and stops at the first error from Poll.
type PollingWriter struct {
	W    io.Writer
	Poll func() error
}

func (w PollingWriter) Write(data []byte) (written int, _ error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := w.Poll(); err != nil {
			return written, err
		}
		n, err := w.W.Write(chunk)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
