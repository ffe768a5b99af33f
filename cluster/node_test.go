package cluster_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/graph"
	"github.com/tensortroupe/troupe/graph/op"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

var builtIn = graph.NewRegistry()

// expectNegation runs a step that crosses tasks 0, 1 and 0. It may be called from any goroutine.
func expectNegation(t *testing.T, c client) {
	t.Helper()
	if y, err := c.run(t, tensor.Scalar[int32](5)); err != nil || y.At(0) != int32(-5) {
		t.Errorf("got %v and %v, want -5", y, err)
	}
}

func negator(t *testing.T, node *cluster.Node) client {
	t.Helper()
	return newClient(t, node, builtIn, tensor.Int32, through("Neg", "/task:0", "/task:1", "/task:0"))
}

func TestNodesStartAndCloseInAnyOrder(t *testing.T) {
	orders := [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}
	for _, starting := range orders {
		for _, closing := range [][]int{starting, {starting[2], starting[1], starting[0]}} {
			configs := twoWorkers(t, nil)
			configs = append(configs, cluster.Config{Spec: configs[0].Spec}) // The third is only a client.
			nodes, stepEnded := make([]*cluster.Node, len(configs)), make(chan struct{})
			for place, i := range starting {
				if nodes[i] = start(t, configs[i]); place == 0 { // Its step must wait for the others.
					c := negator(t, nodes[i])
					go func() {
						defer close(stepEnded)
						expectNegation(t, c)
					}()
				}
			}
			<-stepEnded
			for _, i := range closing {
				expect.OK(t, nodes[i].Close())
			}
		}
	}
}

func TestAPortIsInUseUntilItsNodeCloses(t *testing.T) {
	configs := twoWorkers(t, nil)
	first, second := start(t, configs[0]), start(t, configs[1])
	expectNegation(t, negator(t, first))

	again := configs[1]
	again.Listener = nil
	_, err := cluster.Start(again)
	expect.Error(t, err, codes.Unavailable, "/job:worker/replica:0/task:1", again.Spec["worker"][1], "free that address")

	expect.OK(t, second.Close())
	expectNegation(t, negator(t, start(t, again)))
}

func TestClosingANodeFailsARunningStepAsUnavailable(t *testing.T) {
	reached := make(chan struct{})
	ops := registryWith(t, "Stall(x: int32) -> (y: int32)", func(c *op.Context) error {
		close(reached)
		for poll := time.Tick(time.Millisecond); !c.Aborted.Load(); {
			<-poll
		}
		return op.ErrAborted
	})
	configs := twoWorkers(t, ops)
	first, second := start(t, configs[0]), start(t, configs[1])
	go func() {
		<-reached
		second.Close()
	}()
	_, err := newClient(t, first, ops, tensor.Int32, through("Stall", "/task:1")).run(t, tensor.Scalar[int32](1))
	expect.Error(t, err, codes.Unavailable, "/job:worker/replica:0/task:1")

	y, err := newClient(t, first, ops, tensor.Int32, through("Neg", "/task:0")).run(t, tensor.Scalar[int32](1))
	expect.OK(t, err)
	expect.Equal[any](t, "a step that needs only the survivor", y.At(0), int32(-1))
}

func TestATaskThatNeverAnswersIsUnavailable(t *testing.T) {
	configs := twoWorkers(t, nil)
	configs[0].Timeouts.Connect = 20 * time.Millisecond
	_, err := negator(t, start(t, configs[0])).run(t, tensor.Scalar[int32](1))
	expect.Error(t, err, codes.Unavailable, "/job:worker/replica:0/task:1", configs[0].Spec["worker"][1])
}

func TestLargeTensorsCrossIntact(t *testing.T) {
	local, err := cluster.StartLocal(map[string]int{"worker": 2}, cluster.Config{})
	expect.OK(t, err)
	defer local.Close()
	outside := start(t, cluster.Config{Spec: local.Spec})
	hops := through("Identity", "/task:0", "/task:1", "/task:0")

	data := make([]byte, 8<<20+1)
	_, err = rand.NewChaCha8([32]byte{}).Read(data)
	expect.OK(t, err)
	y, err := newClient(t, outside, builtIn, tensor.Uint8, hops).run(t, tensor.Of(data))
	expect.OK(t, err)
	expect.Equal(t, "the bytes are the same", bytes.Equal(y.Bytes(), data), true)

	texts := []string{string(data[:1<<20]), "", "end"}
	y, err = newClient(t, outside, builtIn, tensor.String, hops).run(t, tensor.Of(texts))
	expect.OK(t, err)
	expect.Equal(t, "the strings are the same", slices.Equal(tensor.MustData[string](y), texts), true)
}

func TestANodeHangsUpOnOtherProtocolsAndGoesOn(t *testing.T) {
	configs := twoWorkers(t, nil)
	first := start(t, configs[0])
	start(t, configs[1])
	conn, err := net.Dial("tcp", configs[1].Spec["worker"][1])
	expect.OK(t, err)
	defer conn.Close()
	_, err = fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	expect.OK(t, err)
	if n, err := conn.Read(make([]byte, 1)); err == nil {
		t.Errorf("the node answered with %d bytes", n)
	}
	expectNegation(t, negator(t, first))
}

func TestUnplacedNodesGoToTheChiefAndNotToAParameterServer(t *testing.T) {
	local, err := cluster.StartLocal(map[string]int{"ps": 1, "worker": 2, "chief": 1}, cluster.Config{})
	expect.OK(t, err)
	defer local.Close()
	for node, want := range map[*cluster.Node]string{
		start(t, cluster.Config{Spec: local.Spec}): "[chief:0 worker:0 worker:1 ps:0]",
		local.Nodes[3]: "[worker:1 chief:0 worker:0 ps:0]", // A member prefers itself.
	} {
		session, err := node.NewSession()
		expect.OK(t, err)
		expect.Equal(t, "tasks", strings.NewReplacer("/job:", "", "/replica:0/task", "").Replace(fmt.Sprint(session.Tasks())), want)
	}
}

func TestGraphsReadOnlyTheFoldersThatTheNodeAllows(t *testing.T) {
	ops := registryWith(t, "Slurp(path: string) -> (content: string) stateful", func(c *op.Context) error {
		file, err := c.Files.Open(tensor.MustData[string](c.Inputs[0])[0])
		if err != nil {
			return err
		}
		defer file.Close()
		content, err := io.ReadAll(file)
		op.Output[string](c, 0, nil)[0] = string(content)
		return err
	})
	dir := t.TempDir()
	expect.OK(t, os.CopyFS(dir, fstest.MapFS{"open/deep/a": {Data: []byte("public")}, "open2/b": {Data: []byte("private")}}))
	expect.OK(t, os.Symlink("../open2/b", filepath.Join(dir, "open", "link")))
	node := start(t, cluster.Config{Ops: ops, Files: []string{filepath.Join(dir, "open")}})
	c := newClient(t, node, ops, tensor.String, through("Slurp", ""))
	slurp := func(name string) (*tensor.Tensor, error) { return c.run(t, tensor.Scalar(dir+"/"+name)) }

	content, err := slurp("open/deep/a")
	expect.OK(t, err)
	expect.Equal[any](t, "content", content.At(0), "public")
	_, err = slurp("open/absent")
	expect.Error(t, err, codes.NotFound, filepath.Join(dir, "open", "absent"))
	for _, name := range []string{"open2/b", "open/../open2/b"} {
		_, err = slurp(name)
		expect.Error(t, err, codes.PermissionDenied, name, "--files")
	}
	if content, err = slurp("open/link"); err == nil {
		t.Errorf("a link led out of the folder, to %v", content)
	}

	unmount := node.Mount(filepath.Join(dir, "open2"), fstest.MapFS{"b": {}})
	_, err = slurp("open2/b")
	expect.OK(t, err)
	unmount()
	_, err = slurp("open2/b")
	expect.Error(t, err, codes.PermissionDenied)

	_, err = cluster.Start(cluster.Config{Files: []string{filepath.Join(dir, "absent")}})
	expect.Error(t, err, codes.NotFound, "absent")
}
