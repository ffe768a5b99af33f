package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

const (
	setThree  = "run counter.pbtxt --target set --feed x=three.npy"
	oneTrial  = "chaos --plan plan.json --seed 1"
	readsFile = "this command reads"
)

// refusesAndChangesNothing runs command lines that must fail with a phrase before any step.
func refusesAndChangesNothing(t *testing.T, phrases map[string]string) {
	t.Helper()
	before := filestest.Contents(t, ".")
	for line, phrase := range phrases {
		stdout, stderr := invoke(t, 1, line)
		expect.Contains(t, stderr, "FAILED_PRECONDITION", phrase)
		expect.Equal(t, "the output of "+line, stdout, "")
		for name, contents := range filestest.Contents(t, ".") {
			if earlier, ok := before[name]; !ok || earlier != contents {
				t.Fatalf("troupe %s wrote %s", line, name)
			}
		}
		expect.Equal(t, "the number of files after "+line, len(filestest.Contents(t, ".")), len(before))
	}
}

func TestNoOutputReplacesAnInputOrAnotherFile(t *testing.T) {
	workIn(t, map[string]string{
		"plan.json": planOf(setStep, getStep), "faults.yaml": "plan: plan.json\n", "thesis.tex": "x", "empty.txt": "",
		"theirs/results.json": `[{"accuracy": 0.9}]`,
	})
	expect.OK(t, errors.Join(os.Symlink("three.npy", "soft"), os.Link("three.npy", "hard"), os.Symlink("thesis.tex", "link")))
	phrases := map[string]string{
		setThree + " --out theirs":                                 "not from an earlier --out",
		"run counter.pbtxt --feed x=empty.txt --profile empty.txt": readsFile,
		"run digits --profile digits/variables/variables.index":    readsFile,
		"chaos --scenario faults.yaml --trace faults.yaml":         readsFile,
		"chaos --scenario faults.yaml --report plan.json":          readsFile,
	}
	for _, command := range []string{"run --plan plan.json --profile ", oneTrial + " --trace ", oneTrial + " --report "} {
		for _, input := range []string{"plan.json", "counter.pbtxt", "three.npy", "soft", "hard"} {
			phrases[command+input] = readsFile
		}
		phrases[command+"thesis.tex"], phrases[command+"link"] = "not from an earlier", "not from an earlier"
	}
	refusesAndChangesNothing(t, phrases)
	_, stderr := invoke(t, 2, oneTrial+" --trace same --report ./same")
	expect.Contains(t, stderr, "the same file")
}

func TestAnOutputReplacesAnEarlierOneButNotItsOtherNames(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, getStep)})
	for _, command := range []string{"run --plan plan.json --profile ", oneTrial + " --trace ", oneTrial + " --report "} {
		dir := t.TempDir()
		expect.OK(t, errors.Join(os.WriteFile(dir+"/file", nil, 0o600), os.Symlink("file", dir+"/link")))
		invoke(t, 0, command+dir+"/file")
		expect.OK(t, errors.Join(os.Link(dir+"/file", dir+"/backup"), os.WriteFile(dir+"/.file"+unfinishedSuffix, nil, 0o600)))
		invoke(t, 0, command+dir+"/link")
		expect.Equal(t, "the files", filestest.Names(t, dir), "backup file link")
		file, err := os.Stat(dir + "/file")
		backup, backupErr := os.Stat(dir + "/backup")
		expect.OK(t, errors.Join(err, backupErr))
		expect.Equal(t, "whether the backup was written to", os.SameFile(file, backup), false)
		expect.Equal(t, "whether the file is whole, and as private", file.Size() > 0 && file.Mode() == backup.Mode(), true)
	}
}

func TestResultsReplaceOnlyEarlierResults(t *testing.T) {
	var dated bytes.Buffer
	archive := zip.NewWriter(&dated)
	_, err := archive.CreateHeader(&zip.FileHeader{Name: "x.npy", Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)}) // as NumPy does
	expect.OK(t, errors.Join(err, archive.Close()))
	workIn(t, map[string]string{"plan.json": planOf(setStep, getStep, getStep, getStep), "out/4.npz": dated.String(), "out/007.npz": "", "out/.9.npz" + unfinishedSuffix: ""})
	invoke(t, 0, "run --plan plan.json --out out")
	invoke(t, 0, "run --plan plan.json --out data")
	expect.OK(t, errors.Join(os.Remove("data/results.json"), os.Link("out/0.npz", "hard.npz"),
		os.WriteFile("five.json", []byte(planOf(setStep, getStep, getStep, getStep, getStep)), 0o600)))
	refusesAndChangesNothing(t, map[string]string{
		"run counter.pbtxt --target set --feed x=out/0.npz --out out":          readsFile,
		"run counter.pbtxt --target set --feed typo=hard.npz[get] --out ./out": readsFile,
		"run --plan five.json --out out":                                       `"out/4.npz"`,
		setThree + " --out data":                                               "no results.json",
	})
	invoke(t, 0, "run counter.pbtxt --target set --feed x=out/2.npz --out out")
	expect.Equal(t, "the files", filestest.Names(t, "out"), "0.npz 007.npz 2.npz 4.npz results.json")
}

func TestARunWithCheckpointsClearsResultsOnceItsStoreIsAccepted(t *testing.T) {
	workIn(t, map[string]string{"long.json": planOf(setStep, addStep, getStep), "short.json": planOf(setStep, badStep)})
	invoke(t, 0, "run --plan long.json --out out --checkpoint kept")
	invoke(t, 1, "run --plan short.json --out out --checkpoint kept")
	expectOut(t, "FAILED_PRECONDITION", "out/0.npz out/1.npz out/2.npz")
	invoke(t, 1, "run --plan short.json --out out --checkpoint new")
	expectOut(t, "OK NOT_FOUND", "out/0.npz")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAKilledRunWouldLeaveNoEarlierResult(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, setStep)})
	const line = "run --plan plan.json --out out"
	invoke(t, 0, line)
	looks := 0
	execute(t.Context(), strings.Fields(line), writerFunc(func(string) {
		if looks++; looks == 1 {
			expectOut(t, "UNKNOWN", "out/0.npz")
		}
	}), io.Discard)
	expect.Equal(t, "the lines printed", looks, 2)
}

func TestAnOutputThatCantBeWrittenExitsWithOne(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, getStep)})
	var full fullDisk
	for _, line := range []string{
		"run --plan plan.json", "run --plan plan.json --save saved", "inspect digits", "inspect digits --dot", "bench --plan plan.json --seconds 1e-9",
		"bench --plan plan.json --seconds 1e-9 --json", oneTrial, oneTrial + " --json", "version", "--version", "--help", "completion bash",
	} {
		var stderr strings.Builder
		expect.Equal(t, "the status of "+line, execute(t.Context(), strings.Fields(line), full, &stderr), failed)
		expect.Equal(t, "times it is said in "+stderr.String(), strings.Count(stderr.String(), "RESOURCE_EXHAUSTED: can't write to standard output"), 1)
	}
	invoke(t, 0, "run saved --fetch get")
	expect.Equal(t, "the status without standard error", execute(t.Context(), strings.Fields(oneTrial+" --json"), io.Discard, full), failed)
	for _, line := range []string{setThree + " --out plan.json", setThree + " --profile digits", oneTrial + " --trace absent/x", oneTrial + " --report plan.json/x"} {
		stdout, _ := invoke(t, 1, line)
		expect.Equal(t, "the output of "+line, stdout, "")
	}
}
