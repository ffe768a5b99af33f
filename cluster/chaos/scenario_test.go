package chaos_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"google.golang.org/grpc/codes"

	"github.com/tensortroupe/troupe/cluster/chaos"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

const written = `# A comment.
seed: 7
latency: 1ms
faults:
  - do: delay
    to: worker:1
    step: 0
    by: 50 ms
  - {do: crash, task: /job:worker/task:2, at: 1.5s}
`

func TestAScenarioMeansTheSameHoweverItWasSaved(t *testing.T) {
	want := chaos.Scenario{Seed: 7, Latency: time.Millisecond, Faults: []chaos.Fault{
		{Do: chaos.Delay, To: "worker:1", Step: new(0), By: 50 * time.Millisecond},
		{Do: chaos.Crash, Task: "/job:worker/task:2", At: 1500 * time.Millisecond},
	}}
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(written)) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for _, text := range []string{written, "\ufeff" + written, strings.ReplaceAll(written, "\n", "  \r\n\r\n"), wide, want.String()} {
		got, err := chaos.ParseScenario([]byte(text))
		expect.OK(t, err)
		expect.Equal(t, "the scenario", got.String(), want.String())
	}
}

func TestAScenariosPlanMayHaveAWindowsPath(t *testing.T) {
	dir := t.TempDir()
	expect.OK(t, os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(`plan: plans\a.json`), 0o666))
	got, err := chaos.ReadScenario(filepath.Join(dir, "s.yaml"))
	expect.OK(t, err)
	expect.Equal(t, "the plan", got.Plan, filepath.Join(dir, "plans", "a.json"))
}

func TestARandomScenarioIsPrintedAsOneThatRunsTheSame(t *testing.T) {
	lab := labOf(t, "nested-loops", 3)
	for seed := range uint64(5) {
		scenario := lab.Random(seed)
		read, err := chaos.ParseScenario([]byte(scenario.String()))
		expect.OK(t, err)
		want, err := lab.Run(t.Context(), scenario)
		expect.OK(t, err)
		got, err := lab.Run(t.Context(), read)
		expect.OK(t, err)
		expect.Equal(t, fmt.Sprint("whether the traces are equal for seed ", seed), traceOf(t, got) == traceOf(t, want), true)
	}
}

func TestAMistakeInAScenarioNamesItsLine(t *testing.T) {
	lab := labOf(t, "chain", 3)
	for text, phrase := range map[string]string{
		"- {do: explode}":                           `"do" can't be "explode"; the choices are cancel, corrupt`,
		"- {do: drop, tsak: x}":                     `unknown key "tsak"; the keys are`,
		"- {do: crash, task: 'worker:3'}":           `no task "worker:3"; the choices are "client", "worker:0"`,
		"- {do: crash}":                             `needs a "task"`,
		"- {do: crash, task: client}":               "the client runs the experiment",
		"- {do: delay}":                             `hold things "by"`,
		"- {do: delay, by: 50}":                     "a time with its unit",
		"- {do: drop, for: 1s}":                     `takes no "for"`,
		"- {do: drop, op: MatMul}":                  "match kernels",
		"- {do: drop, message: tensor}":             "the choices are abort, answer",
		"- {do: drop, count: 1.5}":                  "a whole number",
		"- {do: drop, step: }":                      "a whole number",
		"- {do: drop, probability: 50}":             "from 0 to 1",
		"- {do: drop, probability: .nan}":           "from 0 to 1",
		"- {do: drop, skip: -1}":                    "negative",
		"- {do: drop, do: corrupt}":                 "given twice",
		"- {do: freeze, task: 'worker:0', for: 9h}": "at most",
		"- {do: fail-kernel, to: 'worker:0'}":       "acts on no link",
		"- {do: drop, probability: 0}":              "above 0",
		"- {do: drop, count: 0}":                    "above 0",
		"latency: 3s":                               "over 1s",
		"gbps: 0.00001":                             "at least",
		"timeout: -1s":                              "negative",
		"- drop":                                    "keys with values",
		"---\nfaults: []":                           "more after the end",
		"\t- {do: drop}":                            "cannot start any token",
	} {
		scenario, err := chaos.ParseScenario([]byte("faults:\n- {do: drop}\n" + text))
		if err == nil {
			_, err = lab.Run(t.Context(), scenario)
		}
		expect.Error(t, err, codes.InvalidArgument, "line 3: ", phrase)
	}
	_, err := chaos.ParseScenario([]byte("# nothing\n"))
	expect.Error(t, err, codes.InvalidArgument, "empty")
	_, err = chaos.ParseScenario([]byte("tasks: 2\n# caf\xe9\n"))
	expect.Error(t, err, codes.InvalidArgument, "line 2 is not UTF-8")
	_, err = chaos.ParseScenario(make([]byte, 2<<20))
	expect.Error(t, err, codes.InvalidArgument, "over the limit")
}

func FuzzAScenarioThatIsReadCanBePrintedAndReadAgain(f *testing.F) {
	f.Add([]byte(written))
	f.Fuzz(func(t *testing.T, data []byte) {
		if scenario, err := chaos.ParseScenario(data); err == nil {
			again, err := chaos.ParseScenario([]byte(scenario.String()))
			expect.OK(t, err)
			expect.Equal(t, "the scenario", again.String(), scenario.String())
		}
	})
}
