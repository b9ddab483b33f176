extends: here.yaml
description: Evaluated on Slurm
backend: slurm
run: {wrapper: env}
resources: {gpu: h100, gpus: 1, time: 10m, fair_share: true}
grid:
  lr: [4, 5]
