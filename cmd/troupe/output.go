package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

// outputStarts has, for each flag that names a file to write, how such a file starts.
var outputStarts = map[string]*regexp.Regexp{
	profileFlag: regexp.MustCompile(`^\{"displayTimeUnit":"ns","traceEvents":\[\n`),
	"trace":     regexp.MustCompile(`^ *\d+\.\d{6} ms  \S`),
	"report":    regexp.MustCompile(`^<!doctype html>\n(.*\n){3}<title>.* under faults</title>\n`),
}

// unfinishedSuffix ends the hidden name under which an output is written.
const unfinishedSuffix = ".troupe-unfinished"

// output is a file that a command writes. It replaces only an earlier output of its kind, and never an input.
type output struct {
	flag, path string
	inputs     inputs
	isOwnKind  func(*os.File) bool

	// Set by check.
	mode    fs.FileMode
	inPlace bool // It is a device, a pipe or an empty file, which may be open elsewhere.
}

// outputOf returns the file that a flag names, once it is known to be writable, or nil if the flag is not given.
func outputOf(command *cobra.Command, flag string, in inputs) (*output, error) {
	o := &output{flag: flag, path: command.Flag(flag).Value.String(), inputs: in, isOwnKind: func(file *os.File) bool {
		start, err := io.ReadAll(io.LimitReader(file, 8<<10))
		return err == nil && outputStarts[flag].Match(start)
	}}
	if o.path == "" {
		return nil, nil
	}
	return o, o.check()
}

// check finds out, without changing the file, whether it can be written, so that a wrong path doesn't cost a run.
func (o *output) check() error {
	info, err := o.checkExisting()
	if o.mode = 0o666; info != nil {
		o.mode, o.inPlace = info.Mode().Perm(), !info.Mode().IsRegular() || info.Size() == 0
	}
	if err == nil && !o.inPlace {
		err = o.writeBeside(func(io.Writer) error { return nil }, func(unfinished, _ string) error { return os.Remove(unfinished) })
	}
	return o.failure(err)
}

// checkExisting returns what is at the path, if anything, and an error if that must not be replaced.
func (o *output) checkExisting() (fs.FileInfo, error) {
	info, err := os.Stat(o.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case o.inputs.has(info):
		return nil, errs.New(codes.FailedPrecondition, "this command reads that file: choose another path")
	case !info.Mode().IsRegular() && !info.IsDir():
		return info, nil
	}
	file, err := os.OpenFile(o.path, os.O_RDWR, 0) // A rename would ignore the file's permissions.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > 0 && !o.isOwnKind(file) {
		return nil, errs.New(codes.FailedPrecondition, "the file is not from an earlier --%s: move it, or choose another path", o.flag)
	}
	return info, nil
}

// clear removes an earlier run's file, so that it can't pass for this run's. A nil output does nothing.
func (o *output) clear() error {
	if o == nil || o.inPlace {
		return nil
	}
	info, err := o.checkExisting()
	if info != nil {
		var target string
		if target, err = files.RealPath(o.path); err == nil {
			err = os.Remove(target)
		}
	}
	return o.failure(err)
}

// write leaves the whole file, or else the earlier one. A nil output does nothing.
func (o *output) write(contents func(io.Writer) error) error {
	switch {
	case o == nil:
		return nil
	case o.inPlace:
		file, err := os.OpenFile(o.path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			err = errors.Join(contents(file), file.Close())
		}
		return o.failure(err)
	}
	return o.failure(o.writeBeside(contents, func(unfinished, target string) error {
		if _, err := o.checkExisting(); err != nil { // Another file may have come during the run.
			return err
		}
		return os.Rename(unfinished, target)
	}))
}

// writeBeside writes a hidden file beside the one that the path leads to, and has finish move or remove it.
func (o *output) writeBeside(contents func(io.Writer) error, finish func(unfinished, target string) error) error {
	target, err := files.RealPath(o.path)
	if err != nil {
		return err
	}
	unfinished := filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+unfinishedSuffix)
	_ = os.Remove(unfinished) // A killed run may have left one.
	file, err := os.OpenFile(unfinished, os.O_WRONLY|os.O_CREATE|os.O_EXCL, o.mode)
	if err != nil {
		return err
	}
	if err = errors.Join(contents(file), file.Close()); err == nil {
		err = finish(unfinished, target)
	}
	if err != nil {
		_ = os.Remove(unfinished) // The first failure is the one to report.
	}
	return err
}

func (o *output) failure(err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // Its path may be the hidden one.
		err = failed.Err
	}
	return failure{fmt.Errorf("--%s can't write %q: %w", o.flag, o.path, files.Coded(err))}
}
