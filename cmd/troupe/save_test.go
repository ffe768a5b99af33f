package main

import (
	"os"
	"testing"

	"github.com/tensortroupe/troupe/internal/testutil/expect"
	"github.com/tensortroupe/troupe/internal/testutil/filestest"
)

func TestRunSavesOnlyIfEveryStepSucceeds(t *testing.T) {
	workIn(t, map[string]string{"good.json": planOf(setStep, addStep), "bad.json": planOf(setStep, badStep), "taken/notes": ""})
	invoke(t, 0, "run --plan good.json --tasks 2 --place scatter:1 --save saved")
	invoke(t, 1, "run --plan bad.json --save saved")
	stdout, _ := invoke(t, 0, "run saved --fetch get")
	expect.Equal(t, "the saved counter", stdout, "get = int32[] 15\n")

	stdout, stderr := invoke(t, 1, "run --plan good.json --save taken")
	expect.Equal(t, "the steps that ran", stdout, "")
	expect.Contains(t, stderr, "FAILED_PRECONDITION", "not a SavedModel")
}

func TestRunRefusesAtOnceToWriteOtherFilesWhereItSaves(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep, addStep)})
	expect.OK(t, os.Symlink("saved", "link"))
	for _, flags := range []string{"--out saved", "--checkpoint ./saved/kept", "--profile saved/trace.json", "--out link/results"} {
		stdout, stderr := invoke(t, 2, "run --plan plan.json --save saved "+flags)
		expect.Equal(t, "the output", stdout, "")
		expect.Contains(t, stderr, "can't be in the folder of --save")
	}
	invoke(t, 0, "run --plan plan.json --out results --save results/model")
}

func TestRunReplacesAnotherModelOnlyWithForce(t *testing.T) {
	workIn(t, map[string]string{"plan.json": planOf(setStep), "digits/assets.extra/x.json": "3"})
	before := filestest.Contents(t, "digits")
	for line, want := range map[string]string{
		"run --plan plan.json --save digits": "--force",
		"run counter.pbtxt --target set --feed x=digits/assets.extra/x.json --save digits --force": "this command reads",
	} {
		stdout, stderr := invoke(t, 1, line)
		expect.Contains(t, stderr, "FAILED_PRECONDITION", want)
		expect.Equal(t, "the steps that ran", stdout, "")
		expect.Equal(t, "the model", filestest.Contents(t, "digits"), before)
	}
	invoke(t, 0, "run --plan plan.json --save digits --force")
	stdout, _ := invoke(t, 0, "run digits --fetch get --save digits")
	expect.Equal(t, "the saved counter", stdout, "get = int32[] 3\n")
	expect.Equal(t, "the user's file", filestest.Contents(t, "digits")["assets.extra/x.json"], "3")
}
