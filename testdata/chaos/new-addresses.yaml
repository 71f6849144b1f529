# Every node restarts on a new address, with one hint to join by.
nodes: 3
tasks: 40
faults:
  - {at: 2s, do: restart, nodes: all, move: true}
