# @package _global_
defaults:
  - cage
  - override /data: aegis
