# The reference scenario, where each deadline is 1.2 times the task's finish in a hidden schedule.
seeds: 1-20
sites:
  - nodes: 11
    speed: {log-uniform: [1, 8]}
workload:
  - tasks: 100
    time: {log-normal: {median: 60s, sigma: 0.8}}
    deadline-slack: 1.2
