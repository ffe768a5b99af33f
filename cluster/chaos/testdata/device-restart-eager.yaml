# A device that has lost an eager variable must say that it restarted.
workload: eager
faults:
  - {do: crash-device, task: 'worker:1', step: 2}
