# The comparison of the DIOGENES slides: 11 unequal nodes, 50 to 100 tasks,
# batches of 50, crossover 0.9 and mutation 0.005. The slides give no speeds and
# no run times, so those are the reference scenario's.
seeds: 1-20
scheduler:
  batch-size: 50
  crossover: 0.9
  mutation: 0.005
  rebalance: off # in the slides, a schedule stands once it is made
policies:
  - fcfs
  - {name: classic-central, policy: ga-classic, islands: 1}
  - {name: classic-islands, policy: ga-classic, islands: 8, migration: off}
  - {name: classic-migration, policy: ga-classic, islands: 8}
  - {name: ga-central, policy: ga, islands: 1}
  - {name: ga-islands, policy: ga, islands: 8, migration: off}
  - {name: ga-migration, policy: ga, islands: 8}
  - {name: ga-rebalanced, policy: ga, islands: 8, rebalance: network}
sites:
  - nodes: 11
    speed: {log-uniform: [1, 8]}
workload:
  - tasks: {uniform: [50, 100]}
    time: {log-normal: {median: 60s, sigma: 0.8}}
