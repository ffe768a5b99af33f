# A task is killed as a number reaches it on its way through them all. Try it with --tasks 1000.
workload: chain
faults:
  - {do: crash, to: "worker:1", message: value, step: 1, for: 100ms}
