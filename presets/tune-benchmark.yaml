# Which GPU and batch size train fastest on Tune Studio? One job for each combination.
#
#   export TUNEAPI_TOKEN=... TUNEORG_ID=...
#   ftsweep submit tune-benchmark --name my-bench --set hub_model_id=me/my-bench
#   ftsweep results my-bench --format csv     # throughput, and seven times for each job
description: GPU type and count against batch size, on Tune Studio

# Tune Studio runs its own trainer, so there is no `run` section. Each trial patches a copy of the
# payload. Keep `organization` and `url` in a profile, and choose that with --backend.
backend:
  kind: tune
  payload: ${{ preset.dir }}/base/tune-payload.json

# Every combination: 32 jobs. A list of one costs nothing, and shows where to add more.
grid:
  model: [phi-2]                                  # becomes baseModel
  dataset: [tatsu-lab/alpaca]                     # becomes the first dataset's path
  num_epochs: [1, 2]                              # other parameters go into trainingConfig
  resources.gpu: [nvidia-l4, nvidia-a100-80g]     # hardware is swept like anything else
  resources.gpus: [1, 2]
  gradient_accumulation_steps: [1, 4]
  micro_batch_size: [2, 8]

# The same in every job. A job is named <sweep>/<the values that vary>/<Unix time of the launch>,
# and with a wandb_project its wandb_run_id is that name with _ for /, so no two jobs share a run.
params:
  sequence_len: 2048
  eval_batch_size: 8
  hub_model_id: your-name/tune-benchmark
  wandb_project: ${{ sweep.name }}

metric: {name: train_samples_per_second, goal: max}
