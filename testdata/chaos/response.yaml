# Response faults: one node fails every task at once, and another never answers.
faults:
  - {do: fail, nodes: n2}
  - {at: 1s, do: hang, nodes: n3, for: 2s}
