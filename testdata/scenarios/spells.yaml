# The reference scenario, where each node drops to a fifth of its speed in spells.
seeds: 1-20
scheduler: {move-cost: 2s}
policies:
  - {name: network, policy: ga, rebalance: network}
  - {name: threshold, policy: ga, rebalance: threshold}
  - {name: "off", policy: ga, rebalance: "off"}
sites:
  - nodes: 11
    speed: {log-uniform: [1, 8]}
    load: {share: 0.2, after: 120s, for: 60s}
workload:
  - tasks: 100
    time: {log-normal: {median: 60s, sigma: 0.8}}
