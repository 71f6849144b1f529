# Timing faults: things happen, but late.
faults:
  - {do: crawl, nodes: n4, for: 4s}
  - {at: 1s, do: delay, nodes: all, by: 150ms, for: 4s}
  - {at: 2s, do: disk-slow, nodes: leader, by: 300ms, for: 3s}
  - {at: 5s, do: pause, nodes: leader, for: 6s}
