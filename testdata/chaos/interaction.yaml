# Interaction faults: each would be harmless alone, and they come on top of each other.
faults:
  - {at: 1s, do: partition, nodes: n5, for: 8s}
  - {at: 2s, do: skew, nodes: n5, by: -10m, for: 9s}
  - {at: 3s, do: kill, nodes: leader, for: 4s, move: true}
  - {at: 3s, do: disk-slow, nodes: s2, by: 200ms, for: 5s}
  - {at: 6s, do: compact, nodes: leader}
  - {at: 8s, do: loss, nodes: all, rate: 20%, for: 3s}
