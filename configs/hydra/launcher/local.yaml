# Submitit on this machine, to try a sweep before sending it to a cluster. Needs the extra `slurm`.
defaults:
  - submitit_local

timeout_min: 1440
cpus_per_task: 1
