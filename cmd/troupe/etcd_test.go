package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tensortroupe/troupe/internal/testutil/etcdtest"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestNodesRunAndBenchMeetInEtcd(t *testing.T) {
	flags := " --etcd " + etcdtest.Start(t).Endpoint + " --etcd-prefix /test"
	plan := strings.Replace(planOf(setStep, addStep, getStep), "{", `{"cluster": {"ps": 1, "worker": 2}, `, 1)
	workIn(t, map[string]string{"plan.json": plan})
	const node = "node --address 127.0.0.1:0 --etcd-lease 2s --job "
	ctx, stop := context.WithCancel(t.Context())
	var nodes sync.WaitGroup
	defer nodes.Wait()
	defer stop()
	for _, task := range []string{"ps", "worker --task 0", "worker --task 1"} {
		nodes.Go(func() {
			expect.Equal(t, "exit status of "+task, execute(ctx, strings.Fields(node+task+flags), io.Discard, io.Discard), 0)
		})
	}

	stdout, _ := invoke(t, 0, "run --plan plan.json --place scatter:1"+flags)
	expect.Contains(t, stdout, "get = int32[] 15")
	const digits = " digits --feed image=digits_sample.npz --place scatter:1"
	stdout, _ = invoke(t, 0, "bench --seconds 0.01 --tasks 2"+digits+flags)
	expect.Contains(t, stdout, "runs: median")
	invoke(t, 0, "run"+digits+flags)

	_, stderr := invoke(t, 1, "run --tasks 3 --connect-timeout 1s"+digits+flags)
	expect.Contains(t, stderr, "UNAVAILABLE", "/job:worker/replica:0/task:2")
	_, stderr = invoke(t, 1, node+"ps"+flags)
	expect.Contains(t, stderr, "ALREADY_EXISTS", "/job:ps/replica:0/task:0 belongs to the live node at 127.0.0.1:")
}

func TestEtcdIsReachedOverMutualTLSAndAMismatchIsNamed(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, addStep, getStep)})
	invoke(t, 0, "certs ours")
	invoke(t, 0, "certs theirs")
	server := etcdtest.StartSecured(t, "ours/node.pem", "ours/node.key", "ours/ca.pem")
	as := func(holder, authority string) string {
		return fmt.Sprintf(" --etcd %s --etcd-cert %s.pem --etcd-key %[2]s.key --etcd-ca %s/ca.pem", server.Endpoint, holder, authority)
	}
	const node, run = "node --address 127.0.0.1:0 --job worker", "run --plan plan.json"
	ctx, stop := context.WithCancel(t.Context())
	status := make(chan int)
	go func() { status <- execute(ctx, strings.Fields(node+as("ours/node", "ours")), io.Discard, io.Discard) }()
	defer func() {
		stop()
		expect.Equal(t, "the node's exit status", <-status, 0)
	}()
	stdout, _ := invoke(t, 0, run+as("ours/client", "ours"))
	expect.Contains(t, stdout, "get = int32[] 15")

	_, stderr := invoke(t, 1, run+as("absent", "ours"))
	expect.Contains(t, stderr, "INVALID_ARGUMENT", `"absent.pem"`)

	for call, want := range map[string]string{
		run + as("ours/client", "theirs"):                                                "unknown authority",
		node + as("ours/node", "theirs"):                                                 "unknown authority",
		run + as("theirs/client", "ours"):                                                "tls: ",
		run + " --etcd " + server.Endpoint:                                               "connection error",
		run + strings.Replace(as("ours/client", "ours"), "--etcd ", "--etcd http://", 1): "would go without the TLS",
	} {
		for patience := 100 * time.Millisecond; ; patience *= 2 { // A busy machine may need longer to be refused.
			_, stderr := invoke(t, 1, fmt.Sprint(call, " --connect-timeout ", patience))
			if strings.Contains(stderr, want) || patience > 5*time.Second {
				expect.Contains(t, stderr, server.Endpoint, want)
				break
			}
		}
	}
}

func TestANodeInEtcdMustSayWhoAndWhereItIs(t *testing.T) {
	for flags, want := range map[string]string{
		"--job worker --address 127.0.0.1:0 --etcd-ca ca.pem": "missing [etcd-cert etcd-key]",
		"--job worker":                                 "missing [address]",
		"--job worker --address 0.0.0.0:2222":          "that others can dial",
		"--job worker --address :2222":                 "that others can dial",
		"--address 127.0.0.1:0":                        "--job and --task",
		"--address 127.0.0.1:0 --job worker --task -1": "from 0 to 65535",
		"--address 127.0.0.1:0 --cluster cluster.json": "[cluster etcd]",
	} {
		_, stderr := invoke(t, 2, "node --etcd 127.0.0.1:0 "+flags)
		expect.Contains(t, stderr, want)
	}
}
