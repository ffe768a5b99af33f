package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestANodeServesItsTFConfigUntilItsContextEnds(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	address := listener.Addr().String()
	config := fmt.Sprintf(`{"cluster": {"worker": {"1": %q}}, "task": {"type": "worker", "index": 1}}`, address)
	t.Setenv("TF_CONFIG", config)
	workIn(t, map[string]string{"cluster.json": config, "plan.json": planOf(setStep, addStep, getStep)})

	_, stderr := invoke(t, 1, "node")
	expect.Contains(t, stderr, "UNAVAILABLE", address, "free that address")
	_, stderr = invoke(t, 1, "node --task 0")
	expect.Contains(t, stderr, `no task 0; it has "1"`)
	listener.Close()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log, logWriter := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		defer logWriter.Close()
		exited <- execute(ctx, []string{"node"}, io.Discard, logWriter)
	}()
	var first struct{ Message, Task, Address string }
	err = json.NewDecoder(log).Decode(&first)
	go io.Copy(io.Discard, log) //nolint:errcheck // It only keeps the log from blocking.
	expect.OK(t, err)
	expect.Equal(t, "the first log entry", fmt.Sprint(first), "{listening /job:worker/replica:0/task:1 "+address+"}")

	stdout, _ := invoke(t, 0, "run --plan plan.json --cluster cluster.json")
	expect.Contains(t, stdout, "get = int32[] 15")
	stop()
	expect.Equal(t, "exit status", <-exited, 0)
}
