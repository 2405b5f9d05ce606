# @package _global_
data:
  name: aegis
validation:
  column: trial
  value: AEGIS-2
