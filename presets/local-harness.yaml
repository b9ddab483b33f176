# finetuning-harness on chosen GPUs of this machine. Start ftsweep in a checkout of it:
#
#   ftsweep preview local-harness --format sh         # the commands, without running them
#   ftsweep submit local-harness --set dataset=you/your-data --set learning_rate=1e-5,5e-5
description: finetuning-harness on chosen local GPUs

backend:
  kind: local
  devices: [4, 5, 6]            # becomes CUDA_VISIBLE_DEVICES; leave it out for every visible GPU
resources:
  gpus: all                     # one process for each of those devices

run:
  # This trainer reads --local-rank, which torchrun does not pass. Each job gets a free port.
  launcher: torch-launch
  command: main.py
  flags: equals                 # --key=value
  # A switch takes no value: true gives --bf16, and false gives nothing. null never means "bare":
  # it leaves any parameter out.
  switches: [bf16, no_fp16, no_wandb, no_gradient_checkpointing, lora, fa2, save_best_model]
  rename: {model: model_path, dataset: dataset_name}
  checkpoints: checkpoint*
  auto_resume: true             # it resumes from the newest of those by itself

env:
  WANDB_NAME: ${{ sweep.name }}-${{ trial.name }}

params:                         # the same in every trial
  model: bigcode/starcoderbase-1b
  dataset: nuprl/MultiPL-T
  split: lua
  output_dir: ${{ trial.dir }}  # runs/local-harness/<trial name>
  seq_length: 2048
  epochs: 3
  batch_size: 2
  gradient_accumulation_steps: 8
  num_workers: 12               # a Hub dataset needs it
  bf16: true
  no_fp16: true                 # fp16 is on unless this is given

grid:                           # one trial for each value
  learning_rate: [1e-5, 3e-5]
