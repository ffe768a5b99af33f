package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestRunPrintsTheSameScoresWhereverItRuns(t *testing.T) {
	workIn(t, nil)
	const feed = " --feed image=digits_sample.npz"
	want, _ := invoke(t, 0, "run digits"+feed)
	expect.Contains(t, want, "scores = float32[10,10] [[")
	for _, line := range []string{
		"run digits/saved_model.pb" + feed,
		"run digits --signature serving_default --fetch scores" + feed + "[image]",
		"run digits --tasks 3 --place scatter:1" + feed,
		"run digits --devices 3 --place scatter:2" + feed,
	} {
		got, _ := invoke(t, 0, line)
		expect.Equal(t, line, got, want)
	}
}

func TestAPlansStepsShareVariablesAndWriteTheirResults(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, addStep, getStep)})
	stdout, _ := invoke(t, 0, "run --plan plan.json --out out")
	expect.Equal(t, "output", stdout, "step 0 (start): OK\nstep 1: OK\nstep 2: OK\n  get = int32[] 15\n")
	expectOut(t, "OK OK OK", "out/0.npz out/1.npz out/2.npz")
	data, err := os.ReadFile("out/2.npz")
	expect.OK(t, err)
	got, err := npy.ReadMember(bytes.NewReader(data), int64(len(data)), "get")
	expect.OK(t, err)
	expect.Equal(t, "the saved result", got.String(), "int32[] 15")
}

func TestAFailedStepEndsAPlanUnlessItKeepsGoing(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, badStep, getStep), "good.json": planOf(setStep, getStep, getStep, getStep)})
	invoke(t, 0, "run --plan good.json --out out")
	stdout, stderr := invoke(t, 1, "run --plan plan.json --out out --keep-going")
	expect.Contains(t, stdout, "get = int32[] 3")
	expect.Contains(t, stderr, `step 1: NOT_FOUND: fetch "git"`)
	expectOut(t, "OK NOT_FOUND OK", "out/0.npz out/2.npz")

	invoke(t, 1, "run --plan plan.json --out out")
	expectOut(t, "OK NOT_FOUND", "out/0.npz")
}

func TestAModelThatIsRefusedFailsEveryStep(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, getStep), "counter.pbtxt": counterGraph + counterGraph})
	_, stderr := invoke(t, 1, "run --plan plan.json --out out")
	expect.Equal(t, "times it is said", strings.Count(stderr, `two nodes are called "x"`), 1)
	expectOut(t, "INVALID_ARGUMENT INVALID_ARGUMENT", "")
}

func TestAPlanStartsTheClusterThatItsModelNeeds(t *testing.T) {
	workIn(t, map[string]string{
		"counter.pbtxt":  strings.Replace(counterGraph, `name: "v"`, `name: "v" device: "/job:ps/cpu:1"`, 1),
		"alone.json":     planOf(setStep, getStep),
		"clustered.json": strings.Replace(planOf(setStep, getStep), "{", `{"cluster": {"ps": 1, "worker": 1}, "devices": 2, `, 1),
	})
	for _, line := range []string{"run --plan clustered.json", "run --plan clustered.json --tasks 2", "run --plan alone.json --soft"} {
		stdout, _ := invoke(t, 0, line)
		expect.Contains(t, stdout, "get = int32[] 3")
	}
	_, stderr := invoke(t, 1, "run --plan alone.json")
	expect.Contains(t, stderr, "there is no device /job:ps/device:CPU:1")
}

func TestBenchTimesAPlansLastStep(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, getStep)})
	stdout, _ := invoke(t, 0, "bench --plan plan.json --seconds 1e-9 --json")
	var got map[string]float64
	expect.OK(t, json.Unmarshal([]byte(stdout), &got))
	if len(got) != 3 || got["runs"] != minRuns || got["p99_s"] <= 0 || got["median_s"] > got["p99_s"] {
		t.Errorf("got %s", stdout)
	}
	stdout, _ = invoke(t, 0, "bench --plan plan.json --seconds 0.01 --recycle")
	expect.Contains(t, stdout, " runs: median ")
}

func TestInspectListsWhatAModelHasAndLacks(t *testing.T) {
	workIn(t, map[string]string{
		"odd.pbtxt":     counterGraph + `node { name: "a" op: "Odd" } node { name: "b" op: "Even\033[2J" }`,
		"effects.pbtxt": `node { name: "a" op: "NoOp" }`,
	})
	for line, want := range map[string][]string{
		"inspect digits": {
			"signature serving_default input image float32[?,64] output scores float32[?,10] variables: 6", "MatMul 3", "missing ops: 0",
		},
		"inspect digits --tasks 2 --place scatter:1": {"placement of signature serving_default /job:worker/replica:0/task:0", "task:1/device:CPU:0"},
		"inspect odd.pbtxt":                          {"graph input x:0 int32", "output get:0", "variables: 1 v int32[]", `missing ops: 2 "Even\x1b[2J" Odd`},
		"inspect effects.pbtxt --tasks 2":            {"ops: 1 NoOp 1"},
	} {
		stdout, _ := invoke(t, 0, line)
		expect.Contains(t, strings.Join(strings.Fields(stdout), " "), want...)
	}
}

func TestARunThatCantWriteItsProfileSavesNothing(t *testing.T) {
	workIn(t, nil)
	_, stderr := invoke(t, 1, "run digits --feed image=digits_sample.npz --profile absent/trace.json --save saved")
	expect.Contains(t, stderr, "--profile")
	_, err := os.Stat("saved")
	expect.Equal(t, "whether nothing was saved", os.IsNotExist(err), true)
}

func TestTheManualsPlanTrainsTheDigits(t *testing.T) {
	manual, err := os.ReadFile("../../docs/models.md")
	expect.OK(t, err)
	plan, err := os.ReadFile("../../testdata/digits_plan.json")
	expect.OK(t, err)
	expect.Contains(t, string(manual), string(plan))
	stdout, _ := invoke(t, 0, "run --plan ../../testdata/digits_plan.json")
	expect.Contains(t, stdout, "loss = float32[] 0.01", "step 1 (check): OK")
}
