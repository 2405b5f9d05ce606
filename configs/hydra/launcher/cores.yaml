# One machine's cores or GPUs, through joblib. Needs the extra `joblib`.
defaults:
  - joblib

n_jobs: -1
batch_size: 1
