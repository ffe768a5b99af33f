package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
)

// escaper stands before each of the command's streams, so that no text from a graph, a file or another task
// can steer a terminal. It does so before a pipe too, which may end at one. Its escapes are valid in JSON's strings.
type escaper struct {
	out     io.Writer
	mu      sync.Mutex
	partial []byte // the start of a character that the next write completes
}

func (e *escaper) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	rest, safe := slices.Concat(e.partial, data), make([]byte, 0, len(data))
	for utf8.FullRune(rest) {
		r, size := utf8.DecodeRune(rest)
		if rest = rest[size:]; r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	e.partial = slices.Clone(rest)
	if _, err := e.out.Write(safe); err != nil {
		return 0, err
	}
	return len(data), nil
}

// terminalBehind returns the terminal that one of the command's streams writes to, or nil.
// Only the command's own control codes may be written to it.
func terminalBehind(w io.Writer) io.Writer {
	if file, ok := streamBehind(w).w.(*os.File); ok && isatty.IsTerminal(file.Fd()) {
		return file
	}
	return nil
}
