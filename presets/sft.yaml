# Any field of TRL's SFTConfig can be a parameter. docs/trainer.md lists the trainer's own.
description: Fine-tune a language model with the bundled trainer

run:
  launcher: ${{ "torchrun" if resources.gpus * resources.nodes > 1 else "none" }}
  command: ${{ ftsweep.python }} -m ftsweep.trainer
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
resources: {gpus: all, fair_share: true}

params:
  output_dir: ${{ trial.dir }}
  lora: true
  lora_r: 16
  num_train_epochs: 1
  per_device_train_batch_size: 4
grid:
  model: [HuggingFaceTB/SmolLM2-135M-Instruct]
  dataset: ["${{ preset.dir }}/demo-orders.jsonl"]
  learning_rate: [1e-4, 3e-4, 1e-3]
metric: {name: eval_loss, goal: min}
