# All that one node sends is dropped for a minute. It rejoins, and each task has
# one result.
nodes: 3
tasks: 60
task-time: 2s
faults:
  - {at: 1s, do: one-way, nodes: follower, for: 60s}
