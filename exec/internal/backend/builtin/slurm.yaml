# Slurm
submit: |
  sbatch --job-name="$name" --chdir="$dir" --output=system.log --no-requeue \
    --nodes=1 --ntasks=1 --cpus-per-task="$cpus" --time="$minutes" ${mem_mb:+--mem="$mem_mb"} \
    ${account:+--account="$account"} ${partition:+--partition="$partition"} "$@" "$script"
status: |
  unset SQUEUE_STATES SQUEUE_PARTITION SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_QOS
  squeue --noheader --all --user="$(id -un)" --format='%i %j %T %r'
cancel: scancel "$id"
stuck: ^PENDING (Partition(Config|Down|Inactive|TimeLimit|NodeLimit)|Invalid(Account|QOS)|AccountNotAllowed|BadConstraints|JobHeld|launch failed|\w+PerJobLimit)
