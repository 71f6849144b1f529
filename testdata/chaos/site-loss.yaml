# One site in three is lost for good: that of the node which founded the grid.
nodes: 6
sites: 3
tasks: 200
faults:
  - {at: 2s, do: kill, nodes: s1}
