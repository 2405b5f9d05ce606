defaults:
  - predict_settings
  - quiet
  - _self_

hydra:
  help:
    template: |
      Predict for new patients with a saved model. Genes are matched by ID. Given labels, it scores itself.

        python -m cage_torch.predict model=RUN/model.h5 data.path=new.tsv out=predictions.csv

      Set any of these as name=value. docs/settings.md explains each.

      $CONFIG
