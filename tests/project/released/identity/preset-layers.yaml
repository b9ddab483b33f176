# The recipe's text has its parent folded in.
extends: preset-trainer.yaml
metric: {name: accuracy, goal: max}
policy: {max_parallel: 2, retry: [{cause: gpu_oom, set: {rank: "${{ rank // 2 }}"}}]}
search:
  method: random
  trials: 3
  seed: 3
  space:
    lr: {min: 1e-5, max: 1e-3, log: true}
    dropout: {min: 0, max: 0.3, step: 0.1}
    rank: {values: [8, 16], weights: [3, 1]}
