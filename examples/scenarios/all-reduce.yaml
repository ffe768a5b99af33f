# A member is killed during the second all-reduce. Try it with --tasks 1000.
workload: all-reduce
faults:
  - {do: crash, to: "worker:1", message: joined, step: 2, for: 100ms}
