package saver

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/internal/kernels/kerneltest"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

func TestShardsAreSavedMergedAndRestored(t *testing.T) {
	d, model := kerneltest.New(t, Ops()), tensor.Scalar("model")
	folder, dir := filestest.Folder(t)
	d.Files = folder
	d.Run("SaveV2", nil, tensor.Scalar("temp/a"), list("w", "name"), list("2 2 -:0,1", ""), tensor.Of([]int32{1, 3}, 2, 1), tensor.Scalar("é"))
	d.Run("SaveV2", nil, tensor.Scalar("temp/b"), list("w"), list("2 2 -:1,1"), tensor.Of([]int32{2, 4}, 2, 1))

	parts, lenient := list("temp/a", "temp/absent", "temp/b"), op.With("allow_missing_files", true)
	d.Fails(codes.InvalidArgument, "temp/absent", "MergeV2Checkpoints", nil, parts, model)
	d.Fails(codes.InvalidArgument, "no checkpoint to merge", "MergeV2Checkpoints", lenient, list("absent"), model)
	d.Fails(codes.InvalidArgument, "a vector", "MergeV2Checkpoints", nil, model, model)
	d.Run("MergeV2Checkpoints", lenient, parts, model)

	expect.Equal(t, "the files", filestest.Names(t, dir), "model.data-00000-of-00002 model.data-00001-of-00002 model.index")
	d.Gives(tensor.Of([]int32{1, 2, 3, 4}, 2, 2), "RestoreV2", as(tensor.Int32), model, list("w"), list(""))
	d.Gives(tensor.Scalar("é"), "RestoreV2", as(tensor.String), model, list("name"), list(""))
}

func TestSaveRefusesBadArguments(t *testing.T) {
	d, one := kerneltest.New(t, Ops()), tensor.Scalar[int32](1)
	d.Fails(codes.InvalidArgument, "must be vectors", "SaveV2", nil, list("x"), list("a", "b"), list(""), one)
	d.Fails(codes.InvalidArgument, "such as", "SaveV2", nil, list("x"), list("a"), list("3"), one)
	d.Fails(codes.PermissionDenied, "--files", "SaveV2", nil, list(t.TempDir()+"/x"), list("a"), list(""), one)
}
