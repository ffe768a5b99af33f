package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func summaryOf(t *testing.T, stdout string) (s chaos.Summary) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(stdout))
	decoder.DisallowUnknownFields()
	expect.OK(t, decoder.Decode(&s))
	expect.Contains(t, stdout, `"runs"`, `"faults"`, `"succeeded"`, `"failed_cleanly"`, `"violations"`)
	return s
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	expect.OK(t, err)
	return string(data)
}

func TestChaosExploresAPlanAndReplaysASeed(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, addStep, badStep, getStep)})
	const target = "chaos --plan plan.json --tasks 2 --place scatter:1 "
	stdout, _ := invoke(t, 0, target+"--seeds 1..12 --json")
	s := summaryOf(t, stdout)
	expect.Equal(t, "the runs, and those that broke nothing", [2]int{s.Runs, s.Succeeded + s.FailedCleanly}, [2]int{12, 12})
	expect.Equal(t, "whether faults made runs fail", s.Faults > 0 && s.FailedCleanly > 0, true)

	for _, flags := range []string{"--seed 7 --trace a.txt", "--seed 7 --trace b.txt", "--seed 8 --trace c.txt --report c.html"} {
		invoke(t, 0, target+flags)
	}
	expect.Equal(t, "the replay", textOf(t, "b.txt"), textOf(t, "a.txt"))
	expect.Equal(t, "whether another seed has that trace", textOf(t, "c.txt") == textOf(t, "a.txt"), false)
	expect.Contains(t, textOf(t, "c.html"), "<svg", "worker:1")
}

// racingGraph writes a variable twice in no set order. One value comes by a longer way, and so nearly always last.
func racingGraph() string {
	const typed = `attr { key: "%s" value { type: DT_INT32 } }`
	var text strings.Builder
	node := func(name, op string, task int, attr, inputs string) {
		fmt.Fprintf(&text, "node { name: %q op: %q device: \"/job:worker/task:%d\" input: [%s] %s }\n", name, op, task, inputs, attr)
	}
	node("x", "Placeholder", 0, fmt.Sprintf(typed, "dtype"), "")
	node("v", "VarHandleOp", 0, fmt.Sprintf(typed, "dtype")+`attr { key: "shape" value { shape {} } }`, "")
	node("near", "Square", 1, fmt.Sprintf(typed, "T"), `"x"`)
	far := `"x"`
	for hop := range 8 {
		node(fmt.Sprint("far", hop), "Neg", 2-hop%2*2, fmt.Sprintf(typed, "T"), far)
		far = fmt.Sprintf(`"far%d"`, hop)
	}
	node("first", "AssignVariableOp", 0, fmt.Sprintf(typed, "dtype"), `"v", "near"`)
	node("last", "AssignVariableOp", 0, fmt.Sprintf(typed, "dtype"), `"v", `+far)
	node("get", "ReadVariableOp", 0, fmt.Sprintf(typed, "dtype"), `"v", "^first", "^last"`)
	return text.String()
}

func TestChaosShrinksAViolationToAScenarioThatShowsItAgain(t *testing.T) {
	workIn(t, map[string]string{"racing.pbtxt": racingGraph(), "faults.yaml": `
faults:
  - {do: duplicate, message: value}
  - {do: delay, from: "worker:1", message: value, by: 50ms}
  - {do: drop, key: absent}`})
	const target = "chaos racing.pbtxt --feed x=three.npy --fetch get --no-optimize "
	stdout, stderr := invoke(t, 1, target+"--scenario faults.yaml --json")
	expect.Equal(t, "the counts", summaryOf(t, stdout), chaos.Summary{Runs: 1, Faults: 2, Violations: 1})
	expect.Contains(t, stderr, "never fired: {do: drop, key: absent}", string(chaos.SameBits))

	_, smallest, _ := strings.Cut(stderr, "# These faults are enough")
	expect.Equal(t, "the faults in "+smallest, strings.Count(smallest, "do: "), 1)
	expect.OK(t, os.WriteFile("smallest.yaml", []byte("#"+smallest), 0o666))
	stdout, _ = invoke(t, 1, target+"--scenario smallest.yaml")
	expect.Contains(t, stdout, "do: delay", "violations: 1")

	stdout, _ = invoke(t, 1, target+"--seeds 1..60")
	expect.Contains(t, stdout, "seed ", string(chaos.SameBits), "# These faults are enough")
}

func TestChaosSaysWhatIsWrongWithACall(t *testing.T) {
	workIn(t, map[string]string{
		"key.yaml":  "workload: chain\nfaults:\n  - do: drop\n    too: worker:1\n",
		"name.yaml": "seed: 1\nworkload: chains\n",
		"task.yaml": "workload: chain\nfaults:\n  - do: drop\n  - {do: crash, task: \"worker:3\"}\n",
	})
	for line, want := range map[string]string{
		"":                              "give one of a MODEL, --plan and --workload",
		"--workload chains":             "nested-loops",
		"--workload chain --seeds 5":    "rising range",
		"--workload chain --seeds 5..1": "rising range",
		"--workload chain --processes":  "give --scenario or --seed",
		"--scenario absent.yaml":        "absent.yaml",
		"--scenario key.yaml":           `"key.yaml": line 4: unknown key "too"`,
		"--scenario name.yaml":          `"name.yaml": line 2: there is no workload "chains"`,
		"--scenario task.yaml":          `"task.yaml": line 4: there is no task "worker:3"`,
	} {
		stdout, stderr := invoke(t, 2, "chaos "+line)
		expect.Contains(t, stderr, want)
		expect.Equal(t, "output of "+line, stdout, "")
	}
}
