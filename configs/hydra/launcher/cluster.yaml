# A Slurm job array, through submitit. Needs the extra `slurm`.
# Add hydra.launcher.partition=NAME, and hydra.launcher.gpus_per_node=1 for a GPU.
defaults:
  - submitit_slurm

name: cage_torch
timeout_min: 240
cpus_per_task: 2
mem_gb: 8
array_parallelism: 64
