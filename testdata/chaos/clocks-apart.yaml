# Clocks are 10 minutes apart. Nodes join with a warning, and leases and deadlines
# stay right.
nodes: 3
tasks: 40
faults:
  - {do: skew, nodes: n2, by: 10m}
  - {do: skew, nodes: n3, by: -10m}
expect-log: clock differs
expect-on-time: true
expect-no-loss: true
