//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestANodesProcessKeepsToItsMemoryAndItsFoldersAndLives(t *testing.T) {
	allowed, other := t.TempDir(), t.TempDir()
	for _, dir := range []string{allowed, other} {
		expect.OK(t, os.WriteFile(filepath.Join(dir, "note"), []byte("hello"), 0o600))
	}
	r := newRig(t)
	r.start(0, "--memory", "64MiB", "--files", allowed)
	rt, ctx := r.client(), t.Context()
	read := func(dir string) error {
		path, err := rt.Put(ctx, tensor.Scalar(filepath.Join(dir, "note")), worker(0))
		expect.OK(t, err)
		_, err = rt.Op("ReadFile").Run(ctx, path)
		return err
	}
	fill := func(bytes int32) error {
		size, err := rt.Put(ctx, tensor.Of([]int32{bytes}), worker(0))
		expect.OK(t, err)
		zero, err := rt.Put(ctx, tensor.Scalar[uint8](0), worker(0))
		expect.OK(t, err)
		_, err = rt.Op("Fill").Run(ctx, size, zero)
		return err
	}
	expect.Error(t, read(other), codes.PermissionDenied, other)
	expect.Error(t, fill(100<<20), codes.ResourceExhausted, "memory budget of /job:worker/replica:0/task:")
	expect.OK(t, read(allowed))
	expect.OK(t, fill(1<<20))
}
