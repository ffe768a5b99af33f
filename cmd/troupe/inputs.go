package main

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/graph/feed"
	"github.com/tensortroupe/troupe/internal/files"
)

// inputs are the files that a command reads, by path.
type inputs map[string]fs.FileInfo

// inputsOf returns the files that a command's flags name and, if there is a plan, its model and feeds.
func inputsOf(command *cobra.Command, plan *troupe.Plan) inputs {
	in := inputs{}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(flag); kind == "FILE" && outputStarts[flag.Name] == nil {
			in.add(flag.Value.String())
		}
	})
	if plan == nil {
		return in
	}
	in.add(plan.ModelPath())
	for _, pattern := range []string{"saved_model.pb*", "variables/*", "assets/*"} {
		names, _ := fs.Glob(os.DirFS(plan.ModelPath()), pattern) // The patterns are valid.
		for _, name := range names {
			in.add(filepath.Join(plan.ModelPath(), name))
		}
	}
	for _, step := range plan.Steps {
		for _, source := range step.Feeds {
			in.add(feed.Path(source, plan.Dir))
		}
	}
	return in
}

func (in inputs) add(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		in[path] = info
	}
}

// has reports whether a file is an input, under any name.
func (in inputs) has(file fs.FileInfo) bool {
	for _, input := range in {
		if os.SameFile(input, file) {
			return true
		}
	}
	return false
}

// isWithin reports whether a path leads into a folder, or to that folder itself.
func isWithin(path, folder string) bool {
	path, _ = files.RealPath(path) // With no working folder, writing fails anyway.
	folder, _ = files.RealPath(folder)
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}
