# A worker is killed as a tensor reaches it in the middle of a loop, and is back half a second later.
workload: nested-loops
faults:
  - {do: crash, to: "worker:1", message: value, step: 0, iteration: 1, for: 500ms}
