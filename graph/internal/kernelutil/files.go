package kernelutil

import (
	"errors"
	"io"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/messages/errs"
)

const bytesPerPoll = 4 << 20

// ReadFile returns the contents of the file that a scalar input names.
func ReadFile(c *op.Context, filename *tensor.Tensor) (string, error) {
	path, err := Scalar[string](filename, "filename")
	if err != nil {
		return "", err
	}
	file, err := c.Files.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errs.New(codes.FailedPrecondition, "%s is not a regular file", path)
	case info.Size() > tensor.MaxBytes:
		return "", errs.New(codes.ResourceExhausted, "%s is over the limit of %d GiB", path, tensor.MaxBytes>>30)
	}
	var contents strings.Builder
	c.Reserve(int(info.Size()), 1)
	contents.Grow(int(info.Size()))
	for err == nil {
		c.Poll()
		_, err = io.CopyN(&contents, file, bytesPerPoll)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return contents.String(), err
}
