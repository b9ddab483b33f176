# TRL's command line. For dpo, grpo or kto, change the command.
description: LoRA with trl sft

run:
  command: trl sft              # it starts its own processes, so it takes no launcher
  rename: {model: model_name_or_path, dataset: dataset_name}
  # Added only when a retried or resubmitted trial has a checkpoint.
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
resources: {gpus: 1, time: 4h, fair_share: true}

params:
  model: Qwen/Qwen2.5-0.5B
  dataset: trl-lib/Capybara
  output_dir: ${{ trial.dir }}
  use_peft: true
  lora_alpha: ${{ 2 * lora_r }}                 # follows the rank
  lora_target_modules: [q_proj, v_proj]         # outside grid, a list is one value

grid:
  learning_rate: [1e-4, 2e-4]
  lora_r: [8, 32]
