# The YNNtitan fork with a TOML file for each trial, for keys that cannot be set by flag.
description: Paired lists for the YNNtitan fork on Slurm, written to a TOML for each trial

extends: torchtitan-slurm.yaml  # everything not written here comes from there, the pairs too

run:
  # With a base config, parameters patch a copy of it by dotted path and do not become flags. The
  # preview shows the difference, and warns of a key that the base lacks.
  config: train_configs/llama3.2_1b.toml
  command: train.py --job.config_file ${{ trial.config }}

params:
  training.batch_size: 11
  training.max_norm: 1.0
  metrics.aim_experiment_name: ${{ sweep.name }}-${{ trial.name }}
