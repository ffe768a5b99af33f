package npy

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
)

const memberSuffix = ".npy"

// ReadArchive reads every array of a .npz archive of size bytes, compressed or not.
func ReadArchive(r io.ReaderAt, size int64) (map[string]*tensor.Tensor, error) {
	members, err := listMembers(r, size)
	if err != nil {
		return nil, err
	}
	tensors := make(map[string]*tensor.Tensor, len(members))
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if tensors[key], err = readMember(key, members[key], size); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// ReadMember reads one array of a .npz archive of size bytes. If there is no such
// key, the error is NOT_FOUND and lists the keys.
func ReadMember(r io.ReaderAt, size int64, key string) (*tensor.Tensor, error) {
	members, err := listMembers(r, size)
	if err != nil {
		return nil, err
	}
	if members[key] == nil {
		return nil, errs.New(codes.NotFound, "the archive has no array %q; its keys are %s", key, wording.Keys(members))
	}
	return readMember(key, members[key], size)
}

// Keys lists the arrays of a .npz archive of size bytes, in order.
func Keys(r io.ReaderAt, size int64) ([]string, error) {
	members, err := listMembers(r, size)
	return slices.Sorted(maps.Keys(members)), err
}

func listMembers(r io.ReaderAt, size int64) (map[string]*zip.File, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // Keys are never used as paths.
		return nil, errs.Invalid("this is not a .npz archive, or it is truncated: %w", err)
	}
	members := make(map[string]*zip.File, len(archive.File))
	for _, file := range archive.File {
		if key, ok := strings.CutSuffix(file.Name, memberSuffix); ok {
			members[key] = file
		}
	}
	return members, nil
}

// maxInflation is the most bytes that one byte of a deflate stream can stand for.
const maxInflation = 1032

// readMember adds the array's key to an error, and a code to those that mean damage.
func readMember(key string, file *zip.File, archiveSize int64) (t *tensor.Tensor, err error) {
	r, err := file.Open()
	if err == nil {
		defer r.Close()
		t, err = read(r, int64(min(file.UncompressedSize64, uint64(archiveSize)*maxInflation)))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, r) // The checksum is compared at the end.
	}
	switch _, badStream := errors.AsType[flate.CorruptInputError](err); {
	case err == nil:
		return t, nil
	case badStream, errors.Is(err, zip.ErrChecksum), errors.Is(err, zip.ErrFormat), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errs.New(codes.DataLoss, "array %q is damaged: %w", key, err)
	}
	return nil, fmt.Errorf("array %q: %w", key, err)
}

// WriteArchive writes tensors, each as [Write] does, to an uncompressed .npz archive.
// They go in the order of their keys, and equal tensors always give the same bytes.
func WriteArchive(w io.Writer, tensors map[string]*tensor.Tensor) error {
	keys := slices.Sorted(maps.Keys(tensors))
	for _, key := range keys {
		if err := checkWritable(tensors[key]); err != nil {
			return fmt.Errorf("array %q: %w", key, err)
		}
	}
	archive := zip.NewWriter(w)
	for _, key := range keys {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: key + memberSuffix, Method: zip.Store})
		if err == nil {
			err = Write(member, tensors[key])
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", key, err)
		}
	}
	return archive.Close()
}
