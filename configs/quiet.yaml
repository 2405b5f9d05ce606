# Each command writes its own record of what ran, so Hydra leaves no files of its own.
defaults:
  - override /hydra/job_logging: none
  - _self_

hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: .
