defaults:
  - run_settings
  - quiet
  - data: leukemia
  - experiment: averaging
  - _self_

hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  callbacks:
    summary:
      _target_: cage_torch.cli.sweep.Summarise
  help:
    template: |
      Classify patients from gene expression, and say how well that would hold on new ones.

        python -m cage_torch.run
        python -m cage_torch.run experiment=classify data=file data.path=expr.tsv.gz \
            data.samples=samples.tsv data.label=status data.positive=cancer
        python -m cage_torch.run -m model.subset_size=50,100,150 seed=0,1,2

      experiment=
        averaging    random-subset model averaging over 30 splits (the default)
        tcga_avg     the same on TCGA, KIRC against LUAD
        classify     the recommended model: evaluated, tested against chance, and saved
        survival     the same for a follow-up time: data.time and data.event
        regression   the same for a measurement or an ordered score: data.label
        panel        a few genes and their formula; model.n_genes=10 sets how many
        cage         five ways to choose features, by ranking and PCA
        cage_aegis   the same on GSE210271, trained on AEGIS-1 and validated on AEGIS-2
        matryoshka   small gene sets that each separate the classes

      compare=[elastic_net,random_forest] runs rivals on the same splits.
      decision.sensitivity=0.9 sets the threshold, and decision.prevalence=0.05 the population.

      data=
        leukemia     the bundled cohort (the default); works offline
        file         your own: data.path, and data.samples if the labels are in a second file
        tcga, aegis  downloaded once; data.path takes a copy that you fetched yourself
        synthetic    simulated, with planted genes

      Results go to outputs/, or to hydra.run.dir=FOLDER. Start with report.html.
      With -m, lists of values make a sweep; hydra/launcher=cores, local or cluster runs it in parallel.

      Set any of these as name=value. docs/settings.md explains each.

      $CONFIG
