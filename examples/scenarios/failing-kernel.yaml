# A kernel panics on one task, and then the word to stop reaches another late.
workload: nested-loops
faults:
  - {do: panic-kernel, task: "worker:2", op: AddV2, iteration: 1}
  - {do: delay, to: "worker:1", message: abort, by: 5ms}
