package main

import (
	"testing"

	"github.com/tensortroupe/troupe/internal/expect"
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
	for _, flags := range []string{"--out saved", "--checkpoint ./saved/kept"} {
		stdout, stderr := invoke(t, 2, "run --plan plan.json --save saved "+flags)
		expect.Equal(t, "the output", stdout, "")
		expect.Contains(t, stderr, "can't be in the folder of --save")
	}
	invoke(t, 0, "run --plan plan.json --out results --save results/model")
}
