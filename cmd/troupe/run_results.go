package main

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/internal/files"
	"github.com/tensortroupe/troupe/messages/errs"
)

// status is a step's entry in results.json.
type status struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

var (
	codeName       = regexp.MustCompile(`^[A-Z_]+$`)
	archiveName    = regexp.MustCompile(`^(0|[1-9]\d{0,8})\.npz$`)
	unfinishedName = regexp.MustCompile(`^\.\d+\.npz` + regexp.QuoteMeta(unfinishedSuffix) + `$`)
)

func writeIndented(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(value)
}

// resultsFolder is the folder of --out. A nil one writes nothing.
type resultsFolder struct {
	dir      string
	inputs   inputs
	statuses *output
	earlier  map[int]*output // the archives of an earlier run, by step
	leftover []string        // what a killed run was writing
}

// openResults refuses a folder in which a plan of so many steps would replace an input, or a file that no run wrote.
func openResults(dir string, steps int, in inputs) (*resultsFolder, error) {
	if dir == "" {
		return nil, nil
	}
	f := &resultsFolder{dir: dir, inputs: in, earlier: map[int]*output{}}
	hasRun := false
	f.statuses = &output{flag: "out", path: filepath.Join(dir, "results.json"), inputs: in, isOwnKind: func(file *os.File) bool {
		hasRun = holdsStatuses(file)
		return hasRun
	}}
	var entries []os.DirEntry
	err := os.MkdirAll(dir, 0o777)
	if err == nil {
		entries, err = os.ReadDir(dir)
	}
	if err != nil {
		return nil, failure{fmt.Errorf("--out: %w", files.Coded(err))}
	}
	if err := f.statuses.check(); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if unfinishedName.MatchString(entry.Name()) {
			f.leftover = append(f.leftover, filepath.Join(dir, entry.Name()))
		}
		if match := archiveName.FindStringSubmatch(entry.Name()); match != nil {
			step, _ := strconv.Atoi(match[1]) // It has at most nine digits.
			if err := f.adopt(step, entry, step < steps, hasRun); err != nil {
				return nil, err
			}
		}
	}
	return f, nil
}

// adopt notes an archive as an earlier run's. Any other file is left alone, and is an error if this run needs its name.
func (f *resultsFolder) adopt(step int, entry os.DirEntry, isNeeded, hasRun bool) error {
	archive := f.archive(step)
	_, err := archive.checkExisting()
	switch {
	case err == nil && !entry.Type().IsRegular():
		err = errs.New(codes.FailedPrecondition, "the file is a link or a device: move it, or choose another folder")
	case err == nil && !hasRun:
		return archive.failure(errs.New(codes.FailedPrecondition, "the folder has no results.json, so the file is not from an earlier run: move it, or choose another folder"))
	case err == nil:
		f.earlier[step] = archive
	}
	if !isNeeded {
		return nil
	}
	return archive.failure(err)
}

func (f *resultsFolder) archive(step int) *output {
	return &output{flag: "out", path: filepath.Join(f.dir, fmt.Sprintf("%d.npz", step)), inputs: f.inputs, isOwnKind: holdsResults, mode: 0o666}
}

func holdsStatuses(file *os.File) bool {
	var statuses []status
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	return decoder.Decode(&statuses) == nil && len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s status) bool { return !codeName.MatchString(s.Code) })
}

// holdsResults tells Troupe's archives by their arrays having no date. NumPy and zip programs always write one.
func holdsResults(file *os.File) bool {
	const firstZipYear = 1980
	info, err := file.Stat()
	if err != nil {
		return false
	}
	archive, _ := zip.NewReader(file, info.Size()) // It is nil unless the file can be read.
	return archive != nil && !slices.ContainsFunc(archive.File, func(member *zip.File) bool { return member.Modified.Year() >= firstZipYear })
}

// begin removes the earlier results of the steps from first on, and notes that a run is under way.
// Whenever that run is killed, nothing in the folder then passes for what it didn't do.
func (f *resultsFolder) begin(first int) error {
	if f == nil {
		return nil
	}
	if !f.statuses.inPlace {
		if err := f.writeStatuses([]status{{errs.CodeName(codes.Unknown), "the run has not finished"}}); err != nil {
			return err
		}
	}
	for _, path := range f.leftover {
		_ = os.Remove(path) // It is hidden, and passes for nothing.
	}
	for step, archive := range f.earlier {
		if step < first {
			continue
		}
		if err := archive.clear(); err != nil {
			return err
		}
	}
	return nil
}

func (f *resultsFolder) writeArchive(step int, results troupe.Tensors) error {
	if f == nil {
		return nil
	}
	return f.archive(step).write(func(w io.Writer) error { return npy.WriteArchive(w, results) })
}

func (f *resultsFolder) writeStatuses(statuses []status) error {
	if f == nil {
		return nil
	}
	return f.statuses.write(func(w io.Writer) error { return writeIndented(w, statuses) })
}
