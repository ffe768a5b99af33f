# Those who wait for a handle whose actor fails must get that cause, and not hear that the task is closing.
workload: async-eager
seed: 1024
faults:
  - {do: drop, message: hello}
  - {do: crash-handle, task: 'worker:2', step: 1, at: 1.615ms}
