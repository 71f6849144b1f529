# 8 KB of a voter's log is zeroed. It says so and rebuilds, and then it is needed
# for the quorum.
nodes: 3
tasks: 60
faults:
  - {at: 2s, do: damage-log, nodes: follower}
  - {at: 10s, do: kill, nodes: leader, for: 2s}
expect-log: ledger is damaged
