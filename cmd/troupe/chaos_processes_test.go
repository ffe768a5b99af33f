//go:build unix

package main

import (
	"testing"

	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestChaosKillsAndRestartsARealProcess(t *testing.T) {
	t.Setenv(asTroupe, "1")
	workIn(t, map[string]string{"crash.yaml": `
workload: counters
tasks: 2
faults:
  - {do: crash, task: "worker:1", step: 2, for: 10ms}
  - {do: stall-kernel, task: "worker:1", step: 2, for: 2s} # so that the step is still there when the signal comes`})
	stdout, stderr := invoke(t, 0, "chaos --scenario crash.yaml --processes --json")
	expect.Equal(t, "the runs that failed cleanly", summaryOf(t, stdout).FailedCleanly, 1)
	expect.Contains(t, stderr, "fault on worker:1: {do: crash", worker(1))
}

func TestANodeTakesFaultsOnlyIfItIsStartedToAllowThem(t *testing.T) {
	workIn(t, map[string]string{"fail.yaml": "workload: chain\nfaults: [{do: fail-kernel, task: \"worker:1\"}]"})
	_, stderr := invoke(t, 1, "chaos --scenario fail.yaml --cluster "+clusterFile(t, startRig(t).spec))
	expect.Contains(t, stderr, "--allow-faults")

	stdout, stderr := invoke(t, 0, "chaos --scenario fail.yaml --json --cluster "+clusterFile(t, startRig(t, "--allow-faults").spec))
	expect.Equal(t, "the counts", summaryOf(t, stdout), chaos.Summary{Runs: 1, Faults: 1, FailedCleanly: 1})
	expect.Contains(t, stderr, "injected fault 0", worker(1))
}

func TestASeedDrawsNoSignalForNodesThatAreRunning(t *testing.T) {
	workIn(t, nil)
	simulated, _ := invoke(t, 0, "chaos --workload chain --tasks 2 --seed 1")
	expect.Contains(t, simulated, "do: crash,")
	stdout, _ := invoke(t, 0, "chaos --workload chain --seed 1 --json --cluster "+clusterFile(t, startRig(t, "--allow-faults").spec))
	expect.Equal(t, "the runs", summaryOf(t, stdout).Runs, 1)
}
