# Wrong results: a node returns wrong bytes with exit code 0, and only a second
# opinion tells.
tasks: 40
verify: 2
faults:
  - {do: wrong, nodes: n3}
