package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"go.uber.org/goleak"

	"github.com/tensortroupe/troupe/graph/npy"
	"github.com/tensortroupe/troupe/graph/tensor"
	"github.com/tensortroupe/troupe/internal/testutil/expect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// counterGraph has a variable to "set" to x, "add" x to and "get".
const counterGraph = `
	node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
	node { name: "v" op: "VarHandleOp" attr { key: "dtype" value { type: DT_INT32 } } attr { key: "shape" value { shape {} } } }
	node { name: "set" op: "AssignVariableOp" input: ["v", "x"] attr { key: "dtype" value { type: DT_INT32 } } }
	node { name: "add" op: "AssignAddVariableOp" input: ["v", "x"] attr { key: "dtype" value { type: DT_INT32 } } }
	node { name: "get" op: "ReadVariableOp" input: "v" attr { key: "dtype" value { type: DT_INT32 } } }`

const (
	setStep = `{"name": "start", "feeds": {"x": "three.npy"}, "targets": ["set"]}`
	addStep = `{"feeds": {"x": "three.npy"}, "targets": ["add"], "repeat": 4}`
	getStep = `{"fetches": ["get"]}`
	badStep = `{"fetches": ["git"]}`
)

func planOf(steps ...string) string {
	return `{"model": "counter.pbtxt", "steps": [` + strings.Join(steps, ", ") + "]}"
}

// workIn moves the test to a new folder that has the test data, the counter and these files.
func workIn(t *testing.T, files map[string]string) {
	t.Helper()
	var three bytes.Buffer
	expect.OK(t, npy.Write(&three, tensor.Scalar[int32](3)))
	dir, fsys := t.TempDir(), fstest.MapFS{"counter.pbtxt": {Data: []byte(counterGraph)}, "three.npy": {Data: three.Bytes()}}
	for name, content := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	expect.OK(t, os.CopyFS(dir, fsys))
	expect.OK(t, os.CopyFS(dir, os.DirFS("../../testdata")))
	t.Chdir(dir)
}

// invoke runs a command line, and checks its exit status.
func invoke(t *testing.T, wantStatus int, line string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	if got := execute(t.Context(), strings.Fields(line), &out, &errOut); got != wantStatus {
		t.Fatalf("troupe %s: got status %d, want %d\n%s%s", line, got, wantStatus, &out, &errOut)
	}
	return out.String(), errOut.String()
}

// expectOut checks the codes in out/results.json, and which archives stand beside it.
func expectOut(t *testing.T, wantCodes, wantArchives string) {
	t.Helper()
	data, err := os.ReadFile("out/results.json")
	expect.OK(t, err)
	var statuses []map[string]string
	expect.OK(t, json.Unmarshal(data, &statuses))
	var codes []string
	for _, s := range statuses {
		codes = append(codes, s["code"])
		expect.Equal(t, s["code"]+" has a message", s["message"] != "", s["code"] != "OK")
	}
	expect.Equal(t, "codes", strings.Join(codes, " "), wantCodes)
	archives, err := filepath.Glob("out/*.npz")
	expect.OK(t, err)
	expect.Equal(t, "archives", filepath.ToSlash(strings.Join(archives, " ")), wantArchives)
}

func TestAWrongCallExitsWithTwoAndSaysWhy(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(getStep), "bad.json": "{\n  oops\n}", "cluster.json": `{"cluster": {"worker": ["127.0.0.1:0"]}}`})
	t.Setenv("TF_CONFIG", "")
	for line, want := range map[string]string{
		"walk":                             `unknown command "walk"`,
		"run":                              "either a MODEL or --plan",
		"run digits --plan plan.json":      "either a MODEL or --plan",
		"run digits --fast":                "unknown flag: --fast",
		"run digits --feed image":          "must be NAME=FILE",
		"run digits --feed a=b --feed a=c": "twice",
		"run digits --place anywhere":      `"scatter:SEED"`,
		"run digits --tasks -1":            "can't be negative",
		"run digits --cluster bad.json":    `cluster file "bad.json": line 2`,
		"run digits --cluster a --tasks 2": "cluster",
		"run --plan absent.json":           "absent.json",
		"run --plan bad.json":              `plan "bad.json": line 2`,
		"run --plan plan.json --fetch get": "fetch",
		"inspect":                          "1 arg",
		"bench digits --seconds 0":         "--seconds",
		"bench digits --seconds NaN":       "--seconds",
		"node":                             "--cluster or in TF_CONFIG",
		"node --cluster cluster.json":      "--job and --task",
		"node --cluster cluster.json --job worker --log-level loud": "debug, info, warn and error",
	} {
		stdout, stderr := invoke(t, 2, line)
		expect.Contains(t, stderr, want, "--help")
		expect.Equal(t, "output of "+line, stdout, "")
	}
}

func TestAFailureExitsWithOneAndOneLine(t *testing.T) {
	workIn(t, map[string]string{"odd.pbtxt": `node { name: "a" op: "Odd" } node { name: "b" op: "Even" input: "a" }`})
	const image = " --feed image=digits_sample.npz"
	for line, want := range map[string]string{
		"run absent":                             `NOT_FOUND: model "absent"`,
		"run digits --signature predict":         `it has "serving_default"`,
		"run digits --tags train":                `"serve"`,
		"run digits --feed image=absent.npy":     `NOT_FOUND: feed "image" from "absent.npy"`,
		"run digits --feed image=three.npy":      "must be float32[?,64], but is int32[]",
		"run digits --feed image=counter.pbtxt":  `INVALID_ARGUMENT: feed "image" from "counter.pbtxt"`,
		"run digits --fetch scores" + image:      `an input of signature "serving_default"`,
		"run digits --timeout 1ns" + image:       "DEADLINE_EXCEEDED",
		"run counter.pbtxt":                      `needs a fetch or a target; the graph ends in "add", "get", "set"`,
		"run counter.pbtxt --fetch get":          "FAILED_PRECONDITION",
		"run odd.pbtxt --target b":               `UNIMPLEMENTED: the model needs ops that Troupe lacks: ["Even" "Odd"]`,
		"inspect absent":                         `NOT_FOUND: model "absent"`,
		"bench counter.pbtxt --fetch git --json": `no node "git"`,
	} {
		stdout, stderr := invoke(t, 1, line)
		expect.Contains(t, stderr, want)
		expect.Equal(t, "lines of "+stderr, strings.Count(stderr, "\n"), 1)
		expect.Equal(t, "output of "+line, stdout, "")
	}
}
