// Package protofile reads the files that hold a model's messages, within limits.
package protofile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/budget"
	"github.com/tensortroupe/troupe/messages/errs"
)

const (
	// maxBytes is protobuf's own limit, so TensorFlow writes nothing larger.
	maxBytes = math.MaxInt32
	// maxTextNesting is far more than any real file has.
	maxTextNesting = 1000
)

// Read returns a file's contents. It refuses, without reading it, one of 2 GiB or more, or one for
// which take, a pool's Take, has no room.
func Read(fsys fs.FS, name string, take func(n, size int, allocate func()) error) ([]byte, error) {
	const copies = 2 // its bytes, and the messages that are parsed from them
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxBytes {
		return nil, errs.New(codes.ResourceExhausted, "%s has %d bytes, but must be under 2 GiB", name, info.Size())
	}
	if err := take(int(info.Size()), copies, func() {}); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return budget.ReadAll(file)
}

// CheckText refuses a message in text form that nests too deeply, or would be misread. Package prototext
// skips unknown fields by a recursion with no limit, and Go can't survive a stack that overflows.
func CheckText(text []byte) error {
	for depth := 0; len(text) > 0; {
		c := text[0]
		switch text = text[1:]; c {
		case '#':
			var comment []byte
			if comment, text, _ = bytes.Cut(text, []byte("\n")); bytes.Contains(bytes.TrimSpace(comment), []byte("\r")) {
				return errors.New("a line ends with CR alone, so a comment would swallow the next: save the file with LF or CRLF line endings")
			}
		case '"', '\'':
			text = afterString(text, c)
		case '{', '<', '[':
			if depth++; depth > maxTextNesting {
				return fmt.Errorf("the text nests deeper than the limit of %d", maxTextNesting)
			}
		case '}', '>', ']':
			depth--
		}
	}
	return nil
}

func afterString(text []byte, quote byte) []byte {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case quote:
			return text[i+1:]
		}
	}
	return nil
}
