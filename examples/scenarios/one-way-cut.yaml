# One worker stops hearing another, though the other still hears it. Only heartbeats can tell.
workload: chain
faults:
  - {do: cut, from: "worker:0", to: "worker:1", step: 1, for: 3s}
