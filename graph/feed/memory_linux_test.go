package feed_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/graph/feed"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/protofile"
	"github.com/tensortroupe/troupe/internal/race"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/messages/tfpb"
)

func TestASizeThatTheProcessHasNoRoomForIsRefused(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector maps more memory than the limit")
	}
	const isChild = "TROUPE_TEST_LIMITED"
	if os.Getenv(isChild) == "" { // The limit would stay with this process.
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), isChild+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	const size = 2_000_000_000
	expect.OK(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: size / 2, Max: size / 2}))
	refused := func(_ any, err error) {
		t.Helper()
		expect.Error(t, err, codes.ResourceExhausted, "the memory budget of this process")
	}

	dir := t.TempDir()
	header := strings.Replace(npyOf(t, tensor.Of([]uint8{})), "(0,), }         ", "(2000000000,), }", 1)
	for _, name := range []string{"a.npy", "a.csv", "a.json"} {
		path := filepath.Join(dir, name)
		expect.OK(t, os.WriteFile(path, []byte(header), 0o600))
		expect.OK(t, os.Truncate(path, int64(len(header))+size)) // The file is sparse.
		refused(feed.Read(name, dir, "x", tensor.Spec{}))
		refused(protofile.Read(os.DirFS(dir), name, new(tensor.Pool).Take))
	}
	refused(tensor.New(tensor.Float32, tensor.Shape{size}))
	refused(tensor.FromProto(&tfpb.TensorProto{Dtype: tfpb.DataType(tensor.Float32), TensorShape: tensor.Ranked(size).Proto(), FloatVal: []float32{1}}))
	refused(tensor.As[[][]bool](tensor.Of([]bool{}, size/10, 0)))
}
