defaults:
  - report_settings
  - quiet
  - _self_

hydra:
  help:
    template: |
      Redraw a run's report from its saved results, or merge a sweep's shards and compare its jobs.

        python -m cage_torch.report path=SWEEP_OR_RUN
