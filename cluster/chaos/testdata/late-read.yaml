# A read that comes after its handle was released must not make the handle anew.
workload: async-eager
seed: 839
faults:
  - {do: drop, from: client, to: 'worker:2', message: read, step: 1}
  - {do: delay, from: 'worker:1', to: 'worker:2', message: read, step: 2, by: 2.5s}
  - {do: cancel, step: 2, at: 395µs}
