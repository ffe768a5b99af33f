package systemtest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/compile"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

type memoryStore map[string][]byte

func (s memoryStore) ReadFile(_ context.Context, name string) ([]byte, error) {
	if s[name] == nil {
		return nil, fs.ErrNotExist
	}
	return s[name], nil
}

func (s memoryStore) WriteFile(_ context.Context, name string, data []byte) error {
	s[name] = data
	return nil
}

// tearingStore writes only half of a file, after so many whole ones.
type tearingStore struct {
	memoryStore
	whole int
}

func (s *tearingStore) WriteFile(ctx context.Context, name string, data []byte) error {
	if s.whole--; s.whole >= 0 {
		return s.memoryStore.WriteFile(ctx, name, data)
	}
	s.memoryStore[name] = data[:len(data)/2]
	return errors.New("the disk is on fire")
}

// resume runs a training of 9 steps on a new model, with a checkpoint after each pair.
func resume(t *testing.T, store troupe.CheckpointStore) (*training, error) {
	c := newTraining(9, 2, nil)
	c.Store = store
	return c, c.runOn(t, load(t, newRuntime(t), statefulGraph(t, "", "")))
}

func TestATornWriteLeavesTheCheckpointBefore(t *testing.T) {
	want := plainSums(t, 9)
	for writes, whole := range []int{0, 0, 1, 1, 2, 3} { // The first checkpoint has a note before it and one after.
		files := memoryStore{}
		_, err := resume(t, &tearingStore{files, writes})
		expect.Error(t, err, codes.Unknown, "can't write the checkpoint", "on fire")
		_, err = resume(t, &tearingStore{files, 0})
		expect.Error(t, err, codes.Unknown, "on fire")
		c, err := resume(t, files)
		expect.OK(t, err)
		expect.Equal(t, "the first step", c.asked[0], 2*whole)
		expect.Equal(t, "the sums", c.sums, want[max(whole-1, 0):])
	}
}

func TestAFinishedRunCanBeExtended(t *testing.T) {
	store := troupe.CheckpointDir(filepath.Join(t.TempDir(), "new", "folder"))
	_, err := resume(t, store)
	expect.OK(t, err)
	c := newTraining(13, 2, nil)
	c.Store = store
	expect.OK(t, c.runOn(t, load(t, newRuntime(t), statefulGraph(t, "", ""))))
	expect.Equal(t, "the sums", c.sums, plainSums(t, 13)[3:])
}

// resealed changes a checkpoint's bytes, and mends its checksum.
func resealed(data []byte, from, to string) []byte {
	data = bytes.Replace(data[:len(data)-4], []byte(from), []byte(to), 1)
	return binary.LittleEndian.AppendUint32(data, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func TestACheckpointOfOtherWorkIsRefused(t *testing.T) {
	files := memoryStore{}
	_, err := resume(t, files)
	expect.OK(t, err)
	for phrase, test := range map[string]struct {
		change  func(*training)
		device  string
		options []troupe.Option
	}{
		"another model":               {device: "/cpu:0"},
		`ID "", but this run has "b"`: {change: func(c *training) { c.ID = "b" }},
		"this run has only 3":         {change: func(c *training) { c.Steps = 3 }},
		`placement "requested"`:       {options: []troupe.Option{troupe.WithPlacement(compile.Auto())}},
		"CPU:1":                       {options: []troupe.Option{troupe.WithDevices(2)}},
		`"troupe checkpoint 2"`: {change: func(c *training) {
			c.Store = memoryStore{"a.checkpoint": resealed(files["a.checkpoint"], "checkpoint 1", "checkpoint 2")}
		}},
	} {
		c, kept := newTraining(11, 2, nil), maps.Clone(files)
		if c.Store = kept; test.change != nil {
			test.change(c)
		}
		expect.Error(t, c.runOn(t, load(t, newRuntime(t, test.options...), statefulGraph(t, test.device, ""))), codes.FailedPrecondition, phrase)
		expect.Equal(t, "the store", kept, files)
	}
}

func TestDamagedCheckpointsAreRefused(t *testing.T) {
	files := memoryStore{}
	_, err := resume(t, files)
	expect.OK(t, err)
	whole := files["a.checkpoint"]
	for phrase, store := range map[string]memoryStore{
		`"a.checkpoint", "b.checkpoint"`: {"a.checkpoint": whole[1:], "b.checkpoint": []byte("x")},
		"file's header":                  {"a.checkpoint": resealed(whole, `"step":`, `"step":-`)},
		"the state of":                   {"a.checkpoint": resealed(whole, `"devices":[`, `"devices":["more",`)},
		"unknown kind":                   {"a.checkpoint": resealed(whole, "variable", "vegetabl")},
	} {
		_, err := resume(t, store)
		expect.Error(t, err, codes.DataLoss, phrase)
	}
}

func TestDamageToTheOnlyCheckpointIsNeverTakenForATornWrite(t *testing.T) {
	runTwoSteps := func(store troupe.CheckpointStore) error {
		c := newTraining(2, 2, nil)
		c.Store = store
		return c.runOn(t, load(t, newRuntime(t), statefulGraph(t, "", "")))
	}
	files := memoryStore{}
	expect.OK(t, runTwoSteps(files))
	whole := files["a.checkpoint"]
	killedBeforeTheNote := memoryStore{"a.checkpoint": whole, "b.checkpoint": []byte("writing a.checkpoint\n")}
	expect.OK(t, runTwoSteps(killedBeforeTheNote))
	for _, store := range []memoryStore{files, killedBeforeTheNote, {}} { // The last has no note, as format 1 allows.
		for _, damaged := range [][]byte{whole[:len(whole)/2], bytes.Replace(whole, []byte("step"), []byte("stop"), 1), {}} {
			store["a.checkpoint"] = damaged
			before := maps.Clone(store)
			expect.Error(t, runTwoSteps(store), codes.DataLoss, `"a.checkpoint"`)
			expect.Equal(t, "the store", store, before)
		}
	}
	delete(files, "a.checkpoint")
	expect.Error(t, runTwoSteps(files), codes.DataLoss, "missing")
}

// The fixture has every kind of record. It is never written again: a new format gets a new one beside it.
func TestACheckpointOfFormat1Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/checkpoint1/a.checkpoint")
	expect.OK(t, err)
	model, err := newRuntime(t).Load(t.Context(), "testdata/checkpoint1/graph.pb")
	expect.OK(t, err)
	c := newTraining(9, 2, nil)
	c.Store = memoryStore{"a.checkpoint": data}
	expect.OK(t, c.runOn(t, model))
	expect.Equal(t, "the steps that it went back to", c.restored, []int{4})
	expect.Equal(t, "the last sum", tensor.MustData[float32](fetch(t, model, "sum", nil)), plainSums(t, 9)[3:])
}
