# torchtitan 0.4, which is configured in Python and has no flag for a setting. So the values go by
# variables to a function of yours. Save this as sweep_recipe.py, where you start ftsweep:
#
#   import os
#   from torchtitan.components.checkpointer import CheckpointManager
#   from torchtitan_recipes.models.llama3 import llama3_8b
#
#   def trial():
#       config = llama3_8b()
#       config.optim.optimizer.optimizers[0].lr = float(os.environ["LR"])
#       config.training.steps = int(os.environ["STEPS"])
#       config.checkpointer = CheckpointManager.Config()
#       return config
description: torchtitan 0.4 on Slurm, with values passed to your config function

backend: slurm
resources: {gpus: 8, time: 6h, fair_share: true}

run:
  launcher: torchrun
  launcher_args: --local-ranks-filter 0 --role rank --tee 3
  command: -m torchtitan.train --module sweep_recipe --config trial --output-dir ${{ trial.dir }}
  flags: none
  checkpoints: checkpoint/step-*
  auto_resume: true

env:                            # a value reaches training only if your function reads it
  LR: ${{ lr }}
  STEPS: ${{ steps }}

params:
  steps: 1000
grid:
  lr: [1e-4, 3e-4]
