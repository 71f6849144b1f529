# Three sites that are shared, far apart and sometimes broken, with a long job
# and a stream of small urgent ones.
seeds: 1-10
estimates: 2
policies: [ga, min-min, fcfs, round-robin]
sites:
  - name: cluster
    nodes: 4
    slots: 4
    speed: 2
    outages: {at: 5m, for: 2m, kind: cut}
  - name: desktops
    nodes: 6
    slots: 2
    memory: 8G
    speed: {uniform: [0.8, 1.6]}
    load: {share: 0.2, after: 2m, for: 1m}
    crashes: {after: 30m, for: 1m}
  - name: remote
    nodes: 3
    speed: [1, 2, 4]
    latency: 40ms
    bandwidth: 10M/s
    cuts: {after: 10m, for: 20s}
    task-failures: 0.05
workload:
  - tasks: 400
    time: {log-normal: {median: 60s, sigma: 0.8}}
    input: 20M
    memory: 2G
  - jobs: 10
    start: 1m
    gap: {exponential: 45s}
    tasks: {uniform: [1, 8]}
    time: {uniform: [10s, 40s]}
    deadline: 1m
    priority: 1
