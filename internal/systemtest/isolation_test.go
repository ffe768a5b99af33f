package systemtest

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe"
	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// tenant is a client of a node that others use too.
type tenant struct {
	*troupe.Runtime
	t *testing.T
}

const sharedTask = "/job:worker/replica:0/task:0"

func tenantsOf(t *testing.T, config cluster.Config) (first, second tenant) {
	local, err := cluster.StartLocal(map[string]int{"worker": 1}, config)
	expect.OK(t, err)
	t.Cleanup(func() { local.Close() })
	join := func() tenant {
		rt, err := troupe.New(t.Context(), troupe.WithCluster(local.Spec))
		expect.OK(t, err)
		t.Cleanup(func() { rt.Close() })
		return tenant{rt, t}
	}
	return join(), join()
}

func (c tenant) apply(o troupe.Op, inputs ...*tensor.Tensor) ([]*troupe.Handle, error) {
	handles := make([]*troupe.Handle, len(inputs))
	for i, input := range inputs {
		var err error
		handles[i], err = c.Put(c.t.Context(), input, sharedTask)
		expect.OK(c.t, err)
	}
	return o.On(sharedTask).RunAll(c.t.Context(), handles...)
}

func TestFileOpsOnANodeStayInItsFolders(t *testing.T) {
	dir := t.TempDir()
	expect.OK(t, os.CopyFS(dir, fstest.MapFS{"open/a": {}, "opener/secret": {}}))
	for link, target := range map[string]string{"inward": ".", "outward": "../opener", "absolute": filepath.Join(dir, "opener")} {
		expect.OK(t, os.Symlink(target, filepath.Join(dir, "open", link)))
	}
	t.Chdir(dir)
	c, _ := tenantsOf(t, cluster.Config{Files: []string{"open"}})
	read := func(path string) error {
		_, err := c.apply(c.Op("ReadFile"), tensor.Scalar(path))
		return err
	}
	save := func(prefix string) error {
		_, err := c.apply(c.Op("SaveV2"), tensor.Scalar(prefix), tensor.Of([]string{"v"}), tensor.Of([]string{""}), tensor.Scalar[int32](1))
		return err
	}
	for _, folder := range []string{"open", dir + "/open", "opener/../open", "open/inward"} {
		expect.OK(t, read(folder+"/a"))
		expect.OK(t, save(folder+"/saved"))
	}
	for _, folder := range []string{"opener", dir + "/opener", "open/../opener", "open/outward", "open/absolute", "open/inward/outward", "."} {
		expect.Error(t, read(folder+"/secret"), codes.PermissionDenied)
		expect.Error(t, save(folder+"/saved"), codes.PermissionDenied)
	}
	outside, err := os.ReadDir("opener")
	expect.OK(t, err)
	expect.Equal(t, "files outside", len(outside), 1)
}

func TestAClientCannotReachAnothersVariablesOrHandles(t *testing.T) {
	owner, other := tenantsOf(t, cluster.Config{})
	ctx := t.Context()
	variable, err := owner.NewVariable(ctx, tensor.Scalar[int32](7), sharedTask)
	expect.OK(t, err)
	name, err := variable.Handle().Tensor(ctx)
	expect.OK(t, err)
	readByName := func(c tenant) error {
		_, err := c.apply(c.Op("ReadVariableOp").With("dtype", tensor.Int32), name)
		return err
	}
	expect.OK(t, readByName(owner))
	expect.Error(t, readByName(other), codes.FailedPrecondition)
	_, err = other.Op("Identity").Run(ctx, variable.Handle())
	expect.Error(t, err, codes.InvalidArgument, "runtime")

	_, err = other.apply(other.Op("AssignVariableOp"), name, tensor.Scalar[int32](8))
	expect.OK(t, err) // It has made one of its own.
	expect.OK(t, other.Close())
	value, err := variable.Read(ctx)
	expect.OK(t, err)
	got, err := value.Tensor(ctx)
	expect.OK(t, err)
	expect.Equal[any](t, "the owner's value", got.At(0), int32(7))
}
