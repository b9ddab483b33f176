# YerevaNN's fork of torchtitan, YNNtitan (March 2025), as one Slurm array. Start ftsweep in a
# checkout of it. For keys that have no flag, see torchtitan-toml. Neither fits a release of
# torchtitan itself: for 0.4, see the preset torchtitan.
description: Paired lists for the YNNtitan fork on Slurm, passed as flags

backend:
  kind: slurm                   # put your account in a profile, and choose it with --backend
  partition: h100

resources:                      # per node
  nodes: 1
  gpus: 6                       # also torchrun's --nproc_per_node, so the two always agree
  cpus: ${{ resources.gpus * 12 }}
  mem: 80G
  time: 6h

run:
  launcher: torchrun            # on one node, with a c10d rendezvous on a port of its own choice
  launcher_args: --local-ranks-filter 0 --role rank --tee 3
  command: train.py --job.config_file train_configs/llama3.2_1b.toml
  switches: all                 # torchtitan's booleans take no value
  checkpoints: "**/step-*"
  # torchtitan finds its newest checkpoint by itself. YNNtitan does not: for that fork, replace this
  # with run.resume, giving checkpoint.load_folder and checkpoint.load_at_step.
  auto_resume: true

params:                         # dots are part of a name: this gives --optimizer.lr 3e-4
  job.dump_folder: ${{ trial.dir }}
  optimizer.lr: 3e-4

# Lists in one item move together, so this is 4 jobs and not 16. Unequal lengths are an error.
zip:
  - training.gradient_accumulation_steps: [21, 25, 29, 33]
    training.steps: [31000, 26000, 22500, 20000]
