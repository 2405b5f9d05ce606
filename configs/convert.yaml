defaults:
  - convert_settings
  - quiet
  - _self_

hydra:
  help:
    template: |
      Read an expression file and its annotations once, and store them as a cohort file that opens at once.

        python -m cage_torch.convert data.path=expr.tsv.gz data.samples=samples.tsv out=cohort.h5

      Set any of these as name=value. docs/your-data.md lists the formats.

      $CONFIG
