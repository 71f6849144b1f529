# SEAMSTER's experiment: 60 jobs on 40 machines, of which 5 cannot be reached and 6 fail
# every task. With no feedback, a bad machine is noticed only by a timeout.
seeds: 1-20
policies:
  - round-robin
  - {name: round-robin-blind, policy: round-robin, no-feedback-for: 600s}
  - cpu
  - {name: cpu-blind, policy: cpu, no-feedback-for: 600s}
  - fcfs
  - {name: fcfs-blind, policy: fcfs, no-feedback-for: 600s}
  - edf
  - {name: edf-blind, policy: edf, no-feedback-for: 600s}
  - llf
  - {name: llf-blind, policy: llf, no-feedback-for: 600s}
sites:
  - {name: unreachable, nodes: 5, unreachable: true}
  - {name: failing, nodes: 6, task-failures: 1}
  - {name: sound, nodes: 29}
workload:
  - jobs: 60
    time: {uniform: [5s, 5m]}
    deadline: {uniform: [5m, 20m]}
