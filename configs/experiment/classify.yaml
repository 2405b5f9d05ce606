# @package _global_
defaults:
  - /study: classify
  - _self_

evaluation:
  repeats: 5
  permutations: null
