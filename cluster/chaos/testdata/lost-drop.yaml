# A program must not outlive the link that the word to drop it was lost with.
workload: packed-function
seed: 2
faults:
  - {do: corrupt, from: 'worker:2', to: client, message: ready, step: 1}
