name: leukemia
