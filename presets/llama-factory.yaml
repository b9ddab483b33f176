# LLaMA-Factory, from a checkout of it. With several GPUs it splits its arguments on spaces, so
# values and paths must have none.
description: LLaMA-Factory with key=value overrides

run:
  command: llamafactory-cli train examples/train_lora/qwen3_lora_sft.yaml
  flags: bare                   # key=value
  auto_resume: true             # it finds the newest checkpoint in output_dir by itself
env:
  MASTER_PORT: ${{ attempt.port }}  # it starts torchrun itself; this is a free port on the host
resources: {gpus: 1, time: 4h, fair_share: true}

params:
  dataset: alpaca_en_demo
  output_dir: ${{ trial.dir }}
  overwrite_output_dir: false   # so that a resubmitted trial resumes

grid:
  learning_rate: [5e-5, 1e-4]
  lora_rank: [8, 16]
