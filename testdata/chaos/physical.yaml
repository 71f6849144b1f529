# Physical faults: disks fill up, rot and are replaced.
faults:
  - {at: 1s, do: disk-full, nodes: leader, for: 3s}
  - {at: 2s, do: damage-blobs, nodes: n2}
  - {at: 5s, do: damage-snapshot, nodes: follower}
  - {at: 9s, do: wipe, nodes: n2, for: 1s}
expect-log: ledger is damaged
