# @package _global_
defaults:
  - /study: matryoshka
