# The reference scenario with no estimates, where run time follows input size to within 20%.
seeds: 1-20
estimates: none
sites:
  - nodes: 11
    speed: {log-uniform: [1, 8]}
workload:
  - tasks: 100
    time: {log-normal: {median: 60s, sigma: 0.8}}
    input-follows-time: {per-second: 1M, within: 0.2}
