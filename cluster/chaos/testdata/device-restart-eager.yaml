# The same, for an eager variable.
workload: eager
seed: 0
faults:
  - {do: crash-device, task: 'worker:1', step: 2}
