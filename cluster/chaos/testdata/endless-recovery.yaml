# Recovery must run out of patience, though its restores succeed.
workload: training
seed: 154
faults:
  - {do: cut, from: 'worker:2', to: 'worker:0', step: 1, at: 7.611ms}
