package main

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/tensortroupe/troupe/internal/files"
)

// stream is standard output or standard error. It keeps the first error of a write, so that no print needs a check.
type stream struct {
	w      io.Writer
	name   string
	failed atomic.Pointer[error]
}

func (s *stream) Write(data []byte) (int, error) {
	n, err := s.w.Write(data)
	if err == nil {
		return n, nil
	}
	err = fmt.Errorf("can't write to %s: %w", s.name, files.Coded(err))
	s.failed.CompareAndSwap(nil, &err)
	return n, s.err()
}

func (s *stream) err() error {
	if failed := s.failed.Load(); failed != nil {
		return *failed
	}
	return nil
}

// streamBehind returns the stream that one of a command's writers leads to, or else a new one for the writer itself.
func streamBehind(w io.Writer) *stream {
	if e, ok := w.(*escaper); ok {
		w = e.out
	}
	if s, ok := w.(*stream); ok {
		return s
	}
	return &stream{w: w}
}
