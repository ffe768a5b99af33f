# A device that failed between steps must say so, and not just lack its variables.
workload: counters
seed: 0
faults:
  - {do: crash-device, task: 'worker:1', step: 2}
