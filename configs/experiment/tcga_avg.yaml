# @package _global_
defaults:
  - averaging
  - override /data: tcga
