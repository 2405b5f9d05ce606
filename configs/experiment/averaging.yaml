# @package _global_
defaults:
  - /study: averaging
  - _self_

evaluation:
  scheme: holdout
  repeats: 30
  test_fraction: 0.4
