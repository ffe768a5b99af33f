package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-isatty"

	"github.com/tensortroupe/troupe/internal/files"
)

// stream is standard output or standard error. It keeps the first error of a write, so that no print needs a check.
//
// It escapes control characters, so that no text from a graph, a file or another task can control a terminal.
// It does so for a pipe too, which may end at one. The escapes are valid in JSON's strings.
type stream struct {
	w      io.Writer
	name   string
	failed atomic.Pointer[error]

	mu      sync.Mutex
	partial []byte // the start of a character that the next write completes
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest, safe := slices.Concat(s.partial, data), make([]byte, 0, len(data))
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if rest = rest[size:]; r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	s.partial = slices.Clone(rest)
	if _, err := s.w.Write(safe); err != nil {
		s.failed.CompareAndSwap(nil, new(fmt.Errorf("can't write to %s: %w", s.name, files.Coded(err))))
		return 0, s.err()
	}
	return len(data), nil
}

func (s *stream) err() error {
	if failed := s.failed.Load(); failed != nil {
		return *failed
	}
	return nil
}

// terminalBehind returns the terminal that one of the command's streams writes to, or nil.
// Only the command's own control codes may be written to it.
func terminalBehind(w io.Writer) io.Writer {
	if s, ok := w.(*stream); ok {
		w = s.w
	}
	if file, ok := w.(*os.File); ok && isatty.IsTerminal(file.Fd()) {
		return file
	}
	return nil
}
