# A script on Lightning's LightningCLI. Under Slurm, Lightning wants srun to start one task for each
# device. On another backend, set run.launcher to torchrun.
description: A LightningCLI script on Slurm, with one task for each GPU

backend: slurm
run:
  launcher: srun
  command: train.py fit
  resume: {ckpt_path: "${{ attempt.checkpoint }}"}
  # LightningCLI refuses to start beside the config.yaml that it saved before a requeue.
  setup: find ${{ trial.dir }} -maxdepth 3 -name config.yaml -exec mv {} {}.old ';'
  # warning: {signal: USR1}                       # Lightning then saves, and requeues its own job
resources: {gpus: 2, time: 4h, fair_share: true}

params:
  trainer.devices: ${{ max(resources.gpus, 1) }}  # Lightning stops if these two differ from Slurm's
  trainer.num_nodes: ${{ resources.nodes }}
  trainer.default_root_dir: ${{ trial.dir }}
  trainer.max_epochs: 3

grid:
  model.learning_rate: [1e-4, 3e-4, 1e-3]         # an argument of your LightningModule
