# The failure of a collective's key must not take its client's context, and every link, with it.
workload: all-reduce
faults:
  - {do: crash-key, task: 'worker:2', step: 1}
