# HTCondor, on machines that share a file system. Written from the manual; it has not
# met a real server. It has no partitions, and the pilot keeps to --pool-time by itself.
submit: |
  condor_submit -terse -batch-name "$name" "$@" - <<END
  universe = vanilla
  executable = $script
  initialdir = $dir
  should_transfer_files = NO
  transfer_executable = false
  getenv = true
  request_cpus = $cpus
  ${mem_mb:+request_memory = $mem_mb}
  ${account:+accounting_group = $account}
  queue
  END
status: condor_q "$(id -un)" -autoformat ClusterId JobBatchName JobStatus HoldReason
cancel: condor_rm "$id"
# The states are 1 idle, 2 running, 3 removed, 4 completed and 5 held.
stuck: ^5\b
ended: ^[34]\b
