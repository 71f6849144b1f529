# The reference scenario: 100 tasks of very different lengths on 11 unequal nodes.
seeds: 1-20
estimates: [exact, 3, none]
sites:
  - nodes: 11
    speed: {log-uniform: [1, 8]}
workload:
  - tasks: 100
    time: {log-normal: {median: 60s, sigma: 0.8}}
