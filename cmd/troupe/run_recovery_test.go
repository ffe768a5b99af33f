//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/tensortroupe/troupe/cluster"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

// trainingPlan has 11 steps of 7 runs each, with a label for the fourth, and then asks for scores.
func trainingPlan(label string) string {
	var steps []string
	for i := range 11 {
		feeds := `"feeds": {"image": "digits_sample.npz", "label": "digits_sample.npz"}`
		steps = append(steps, fmt.Sprintf(`{"name": %q, "signature": "train", %s, "repeat": 7}`, map[int]string{3: label}[i], feeds))
	}
	return `{"model": "digits_untrained", "steps": [` + strings.Join(steps, ", ") + `, {"signature": "serving_default", "feeds": {"image": "digits_sample.npz"}}]}`
}

func expectSameFiles(t *testing.T, got, want string, names ...string) {
	t.Helper()
	for _, name := range names {
		a, err := os.ReadFile(got + "/" + name)
		expect.OK(t, err)
		b, err := os.ReadFile(want + "/" + name)
		expect.OK(t, err)
		expect.Equal(t, "whether the bits of "+name+" are the same", string(a) == string(b), true)
	}
}

const weightsFile = "variables/variables.data-00000-of-00001"

type writerFunc func(text string)

func (w writerFunc) Write(p []byte) (int, error) {
	w(string(p))
	return len(p), nil
}

func TestTrainingEndsWithTheSameBitsThoughNodesAreKilled(t *testing.T) {
	workIn(t, map[string]string{"plan.json": trainingPlan("")})
	file := clusterFile(t, cluster.Spec{"worker": freeAddresses(t, 3)})
	var nodes [3]*process
	start := func(task int) {
		nodes[task] = spawn(t, "node", "--cluster", file, "--job", "worker", "--task", fmt.Sprint(task))
		nodes[task].awaitLog("listening")
	}
	for task := range nodes {
		start(task)
	}
	line := "run --plan plan.json --place scatter:1 --cluster " + file
	want, _ := invoke(t, 0, line+" --out calm --save calm_model")

	// The run waits for neither the signal nor the death, so the node goes at any point of what follows.
	var got, log strings.Builder
	kills, victim := 0, -1
	stdout := writerFunc(func(text string) {
		got.WriteString(text)
		if strings.HasPrefix(text, "step") && victim < 0 && kills < 5 {
			kills, victim = kills+1, kills%3
			nodes[victim].signal(syscall.SIGKILL)
		} else if strings.HasPrefix(text, "step") && victim >= 0 {
			_ = nodes[victim].Wait() // It is slow to die, and the plan must not end first.
		}
	})
	stderr := writerFunc(func(text string) {
		log.WriteString(text)
		if strings.Contains(text, "waiting to recover") && victim >= 0 {
			nodes[victim].kill()
			start(victim)
			victim = -1
		}
	})
	status := execute(t.Context(), strings.Fields(line+" --out rough --save rough_model --checkpoint kept --checkpoint-every 5"), stdout, stderr)
	expect.Equal(t, "the status, after "+log.String(), status, 0)
	expect.Equal(t, "the kills", kills, 5)
	expect.Equal(t, "whether each was recovered from, in "+log.String(), strings.Count(log.String(), "restored") >= 5, true)
	expect.Equal(t, "the output", got.String(), want)
	expectSameFiles(t, "rough", "calm", "3.npz", "11.npz", "results.json")
	expectSameFiles(t, "rough_model", "calm_model", weightsFile)
}

func TestTheSameCommandResumesAfterItWasKilled(t *testing.T) {
	workIn(t, map[string]string{"plan.json": trainingPlan(strings.Repeat("x", 1<<18))}) // No pipe holds that, so the client can't get past it.
	invoke(t, 0, "run --plan plan.json --out calm --save calm_model")

	const line = "run --plan plan.json --tasks 2 --place scatter:1 --out rough --save rough_model --checkpoint kept --checkpoint-every 5"
	self, err := os.Executable()
	expect.OK(t, err)
	client := &process{Cmd: exec.Command(self, strings.Fields(line)...), tb: t}
	client.Env = append(os.Environ(), asTroupe+"=1")
	_, err = client.StdinPipe()
	expect.OK(t, err)
	output, err := client.StdoutPipe()
	expect.OK(t, err)
	expect.OK(t, client.Start())
	t.Cleanup(client.kill)
	_, err = bufio.NewReader(output).ReadString('x')
	expect.OK(t, err)
	client.kill()

	stdout, stderr := invoke(t, 0, line)
	expect.Equal(t, "the log", stderr, "troupe: restored the checkpoint from after 25 of 78 steps\n")
	expect.Equal(t, "the steps that were not run again", strings.Count(stdout, "done in an earlier run"), 3)
	expectSameFiles(t, "rough", "calm", "0.npz", "3.npz", "11.npz", "results.json")
	expectSameFiles(t, "rough_model", "calm_model", weightsFile)
}

func TestACheckpointServesOnlyItsOwnPlan(t *testing.T) {
	workIn(t, map[string]string{
		"plan.json":    planOf(setStep, addStep, getStep),
		"renamed.json": strings.NewReplacer("start", "begin", `"three.npy"`, "3").Replace(planOf(setStep, addStep, getStep)),
		"other.json":   strings.ReplaceAll(planOf(setStep, addStep, getStep), `"three.npy"`, "4"),
	})
	stdout, _ := invoke(t, 0, "run --plan plan.json --checkpoint kept")
	expect.Contains(t, stdout, "get = int32[] 15")
	stdout, _ = invoke(t, 0, "run --plan renamed.json --checkpoint kept")
	expect.Contains(t, stdout, "step 2: done in an earlier run")
	_, stderr := invoke(t, 1, "run --plan other.json --checkpoint kept")
	expect.Contains(t, stderr, "FAILED_PRECONDITION: the checkpoint has sequence ID")
	_, stderr = invoke(t, 1, "run --plan plan.json --checkpoint plan.json")
	expect.Contains(t, stderr, "not a directory")
	for _, flags := range []string{"--checkpoint-every 5", "--checkpoint kept --checkpoint-every 0", "--checkpoint kept --keep-going"} {
		invoke(t, 2, "run --plan plan.json "+flags)
	}
}
