# A variable that is first written just as its device fails is lost too, and the next op must say so.
workload: eager
seed: 1809
faults:
  - {do: crash-device, task: 'worker:1', step: 0, at: 2.727ms}
