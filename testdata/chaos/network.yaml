# Network faults: every shape of partition, and then a network that is merely bad.
tasks: 200
faults:
  - {at: 1s, do: partition, nodes: [leader, n2], for: 7s}
  - {at: 9s, do: one-way, nodes: leader, inward: true, for: 2s}
  - {at: 12s, do: bridge, nodes: leader, for: 2s}
  - {at: 14s, do: flap, nodes: s1, by: 600ms, for: 3s}
  - {at: 15s, do: loss, nodes: all, rate: 10%, for: 3s}
  - {at: 10s, do: no-udp, nodes: all, for: 8s}
