# A torchtune recipe. Download the model with `tune download` first.
description: A torchtune LoRA recipe with key=value overrides

run:
  command: tune run lora_finetune_single_device --config llama3_2/1B_lora_single_device
  flags: bare                   # key=value
  checkpoints: epoch_*
  resume: {resume_from_checkpoint: true}
resources: {gpus: 1, time: 4h, fair_share: true}

params:
  output_dir: ${{ trial.dir }}

grid:
  optimizer.lr: [1e-4, 3e-4]

zip:                            # these move together: two pairs, not four
  - model.lora_rank: [16, 64]
    model.lora_alpha: [32, 128]
