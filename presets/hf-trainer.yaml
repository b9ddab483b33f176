# Any script on transformers' Trainer and HfArgumentParser. Copy this file, and name your script.
description: A Hugging Face Trainer script under torchrun

run:
  launcher: torchrun            # one process for each GPU
  command: run_clm.py --do_train --do_eval
  rename: {model: model_name_or_path, dataset: dataset_name}
  # Added only when a resubmitted trial has a checkpoint.
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
resources: {gpus: 1, time: 4h, fair_share: true}

params:
  model: HuggingFaceTB/SmolLM2-360M
  dataset: roneneldan/TinyStories
  output_dir: ${{ trial.dir }}
  run_name: ${{ trial.name }}
  bf16: true
  eval_strategy: steps
  eval_steps: 200
  # An expression keeps the effective batch at 64, whatever the batch size and the GPU count.
  gradient_accumulation_steps: ${{ max(64 // (per_device_train_batch_size * max(resources.gpus, 1)), 1) }}

grid:
  learning_rate: [1e-5, 3e-5, 1e-4]
  per_device_train_batch_size: [4, 8]

metric: {name: eval_loss, goal: min}
