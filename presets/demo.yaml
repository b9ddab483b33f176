# demo-orders.jsonl is model-written: cafe orders, each with the ticket that the till should print.
description: Teach a small language model to turn cafe orders into tickets

run:
  command: ${{ ftsweep.python }} -m ftsweep.trainer
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
resources: {gpus: all}

params:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  dataset: ${{ preset.dir }}/demo-orders.jsonl
  output_dir: ${{ trial.dir }}
  lora_r: 8
  max_steps: 24
  logging_steps: 2
  eval_steps: 8
  save_steps: 8
grid:
  learning_rate: [1e-3, 1e-4, 3e-3, 3e-4, 1e-2, 1e-5]
rules:
  - set: {resources.gpus: "${{ min(resources.gpus, 1) }}"}  # one GPU, if there is any
metric: {name: eval_loss, goal: min}
