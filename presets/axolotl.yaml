# axolotl, with your own config as the base. Its flags cannot carry lists, so each trial gets a
# patched copy of the config.
description: axolotl, patching your config for each trial

run:
  config: config.yml
  command: axolotl train ${{ trial.config }}    # it starts its own launcher
  rename: {model: base_model}
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
resources: {gpus: 1, time: 4h, fair_share: true}

params:
  model: NousResearch/Llama-3.2-1B
  output_dir: ${{ trial.dir }}

grid:
  learning_rate: [1e-4, 2e-4]

# Each variant is a named bundle of settings. Its name is a column, and is not given to axolotl.
variants:
  method:
    lora: {adapter: lora, load_in_4bit: false}
    qlora: {adapter: qlora, load_in_4bit: true}
