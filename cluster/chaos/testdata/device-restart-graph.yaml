# A device that failed between steps must say so, and not just lack its variables.
workload: counters
seed: 21
faults:
  - {do: crash-device, task: 'worker:0', step: 1, at: 1.775ms}
