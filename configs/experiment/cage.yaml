# @package _global_
defaults:
  - /study: cage
