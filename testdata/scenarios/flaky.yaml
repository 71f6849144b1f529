# The reference scenario, where four nodes fail a fifth to a half of their tasks.
seeds: 1-20
sites:
  - name: sound
    nodes: 7
    speed: {log-uniform: [1, 8]}
  - name: flaky
    nodes: 4
    speed: {log-uniform: [1, 8]}
    task-failures: [0.2, 0.3, 0.4, 0.5]
workload:
  - tasks: 100
    time: {log-normal: {median: 60s, sigma: 0.8}}
