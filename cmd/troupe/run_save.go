package main

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/messages/errs"
)

// saveFlags say where a run saves its model.
type saveFlags struct {
	dir   string
	force bool
}

func (f *saveFlags) check(command *cobra.Command) error {
	for _, flag := range []string{"out", "checkpoint", profileFlag} {
		if path := command.Flag(flag).Value.String(); f.dir != "" && path != "" && isWithin(path, f.dir) {
			return fmt.Errorf("--%s can't be in the folder of --save, which holds the model alone", flag)
		}
	}
	return nil
}

// checkDestination refuses now what would be refused after hours of training.
func (f *saveFlags) checkDestination(ctx context.Context, model *troupe.Model, in inputs) error {
	if f.dir == "" {
		return nil
	}
	err := model.CheckSave(ctx, f.dir)
	if err == nil || !f.force {
		return err
	}
	for path := range in {
		for _, part := range []string{"saved_model.pb", "saved_model.pbtxt", "variables", "assets", "assets.extra"} {
			if isWithin(path, filepath.Join(f.dir, part)) {
				return errs.New(codes.FailedPrecondition, "this command reads %q, which is in the model that --save would replace", path)
			}
		}
	}
	return model.CheckSave(ctx, f.dir, troupe.WithOverwrite(true))
}
