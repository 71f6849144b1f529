# Life-cycle faults: nodes end and begin, one at a time and all at once.
faults:
  - {at: 1s, do: kill, nodes: leader, for: 2s}
  - {at: 4s, do: restart, nodes: follower, move: true}
  - {at: 6s, do: kill, nodes: all, for: 1s}
  - {at: 10s, do: pause, nodes: all, for: 2s}
