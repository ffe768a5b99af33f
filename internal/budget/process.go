package budget

import (
	"bytes"
	"fmt"
	"io/fs"
)

// process is for memory that no task's budget covers, such as a model's file or a feed.
var process = New("this process", 0)

// minChecked keeps a full heap from failing the scalars that any code needs.
const minChecked = 4 << 10

// Allocate calls allocate if the system has room for so many more bytes, and otherwise returns RESOURCE_EXHAUSTED.
func Allocate(bytes int, allocate func()) error {
	if bytes < minChecked {
		allocate()
		return nil
	}
	return process.Allocate(bytes, allocate)
}

// ReadAll returns what a file holds, if the system has room for it.
func ReadAll(file fs.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var contents *bytes.Buffer
	size := int(info.Size())
	if err := Allocate(size, func() { contents = bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead)) }); err != nil {
		return nil, fmt.Errorf("%s is too large to read: %w", info.Name(), err)
	}
	_, err = contents.ReadFrom(file)
	return contents.Bytes(), err
}
