# Eleven days of the LCG grid, 188,041 serial jobs, on 1,000 nodes. The trace is
# LCG.swf.gz of the Parallel Workloads Archive, by Hui Li. Say where your copy
# is with --trace. It keeps 1,581 slots of speed 1 busy on average.
seeds: 1
policies: [ga]
sites:
  - nodes: 1000
    speed: {log-uniform: [1, 4]}
workload:
  - trace: ../../../shared/data/swf/LCG.swf.gz
