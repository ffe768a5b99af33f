// Package savedmodel reads and writes the folders that TensorFlow 1 and 2 export models to:
// a graph, the signatures by which to call it, and the steps that make it ready.
package savedmodel

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/checkpoint"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/wording"
	"github.com/tensortroupe/troupe/messages/errs"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

const (
	defaultTag       = "serve"
	checkpointPrefix = "variables/variables"
	indexFile        = checkpointPrefix + checkpoint.IndexSuffix
)

// Model is one of the graphs of a SavedModel.
type Model struct {
	Graph      *tfpb.GraphDef
	Tags       []string
	Signatures map[string]Signature

	memory         *tensor.Pool
	fsys           fs.FS // nil if it was made from a plain graph
	file           graphFile
	pinned         pinned
	hasOtherGraphs bool
	hasCheckpoint  bool
	saver          *tfpb.SaverDef    // nil if there is none
	initOp         string            // empty if there is none
	assets         map[string]string // from the tensor that is fed a path to the file's name
}

// Read reads the SavedModel at the root of fsys, from saved_model.pb or else
// saved_model.pbtxt. It chooses the graph whose set of tags equals tags, or with
// none given the one tagged "serve", or else the one with no tag. Fields that Troupe doesn't know are skipped.
func Read(fsys fs.FS, tags ...string) (*Model, error) {
	return ReadWithin(new(tensor.Pool), fsys, tags...)
}

// ReadWithin is [Read] for a model that asks a pool's budget for room, whenever it reads its files.
func ReadWithin(memory *tensor.Pool, fsys fs.FS, tags ...string) (*Model, error) {
	file, err := readGraphFile(fsys, memory)
	if err != nil {
		return nil, err
	}
	saved, err := file.parse()
	if err != nil {
		return nil, err
	}
	meta, err := choose(saved.GetMetaGraphs(), tags)
	if err != nil {
		return nil, err
	}
	m := &Model{Graph: meta.GetGraphDef(), Tags: meta.GetMetaInfoDef().GetTags(), fsys: fsys, memory: memory, saver: meta.GetSaverDef()}
	m.file, m.hasOtherGraphs = file, len(saved.GetMetaGraphs()) > 1
	if m.Graph == nil {
		return nil, errs.New(codes.DataLoss, "the SavedModel has the tags %q but no graph for them", m.Tags)
	}
	revealDevices(m.Graph)
	if m.Signatures, err = signaturesOf(meta, memory); err != nil {
		return nil, err
	}
	if m.initOp, err = initOpOf(meta); err != nil {
		return nil, err
	}
	if m.assets, err = assetsOf(meta); err != nil {
		return nil, err
	}
	_, err = fs.Stat(fsys, indexFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("can't read the SavedModel's checkpoint: %w", err)
	}
	m.hasCheckpoint = err == nil
	if shards, _ := fs.Glob(fsys, checkpointPrefix+"*"); !m.hasCheckpoint && len(shards) > 0 {
		if !strings.HasPrefix(shards[0], checkpointPrefix+".data-") && m.saver.GetVersion() != tfpb.SaverDef_V2 {
			return nil, errs.New(codes.Unimplemented, "%s is a V1 checkpoint, which Troupe can't read: load the model in TensorFlow, and export it with a V2 saver", shards[0])
		}
		return nil, errs.New(codes.DataLoss, "the checkpoint has %s, but lacks %s", shards[0], indexFile)
	}
	return m, nil
}

func choose(graphs []*tfpb.MetaGraphDef, tags []string) (*tfpb.MetaGraphDef, error) {
	if len(tags) == 0 {
		meta, err := choose(graphs, []string{defaultTag})
		untagged := slices.IndexFunc(graphs, func(meta *tfpb.MetaGraphDef) bool { return len(meta.GetMetaInfoDef().GetTags()) == 0 })
		if err != nil && untagged >= 0 {
			return graphs[untagged], nil
		}
		return meta, err
	}
	wanted := tagSet(tags)
	var choices []string
	for _, meta := range graphs {
		has := tagSet(meta.GetMetaInfoDef().GetTags())
		if slices.Equal(has, wanted) {
			return meta, nil
		}
		choices = append(choices, strings.Join(has, ","))
	}
	return nil, errs.New(codes.NotFound, "the SavedModel has no graph with the tags %q; its sets of tags are %s",
		strings.Join(wanted, ","), wording.Choices(choices))
}

func tagSet(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }

// Variables lists the tensors in the model's checkpoint, by their keys there, as
// tf.train.list_variables does. A model without a checkpoint has none.
func (m *Model) Variables() (map[string]tensor.Spec, error) {
	if !m.hasCheckpoint {
		return map[string]tensor.Spec{}, nil
	}
	reader, err := checkpoint.Open(m.fsys, checkpointPrefix, checkpoint.Guard{Pool: m.memory})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader.Specs()
}
