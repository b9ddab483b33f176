version: 1
description: Every part of the sweep language
run:
  launcher: torchrun
  command: train.py --do_train --seed 0
  rename: {model: model_name_or_path}
  switches: [bf16]
  setup: export CACHE=${{ vars.cache }}
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
backend: {kind: slurm, account: lab}
env: {WANDB_PROJECT: demo}
vars: {cache: /tmp/my cache}
resources: {gpu: h100, gpus: 1, cpus: "${{ resources.gpus * 12 }}", mem: 80G, time: 6h}
params: {bf16: true, save_strategy: no, targets: [q, v], optimizer: {beta: 0.90}}
grid:
  model: [org/small, org/big-xxl]
  learning_rate: [1e-5, 3e-5]
zip:
  - {seed: [1, 2], max_steps: [31_000, 20000]}
variants:
  encoding:
    plain: {examples: 0}
    instructed: {examples: 2}
rules:
  - when: {model: "*-xxl"}
    set: {resources.gpus: 8, bf16: null}
  - when: learning_rate > 2e-5 and encoding == "plain"
    skip: true
