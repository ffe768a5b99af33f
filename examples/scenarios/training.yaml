# Supervised training loses a worker and then its parameter server, and still ends with the same bits.
workload: training
faults:
  - {do: restart, task: "worker:2", op: RandomUniform, skip: 2}
  - {do: crash, task: "worker:0", op: ResourceApplyGradientDescent, skip: 5, for: 1s}
