# Any Hydra application, with one plain run for each trial in place of --multirun.
description: A Hydra application with key=value overrides

run:
  command: train.py hydra.mode=RUN
  flags: bare                   # key=value, quoted where Hydra would misread it
  # Resuming is up to the application. With a key for it, such as ckpt_path:
  # resume: {ckpt_path: "${{ attempt.checkpoint }}"}
resources: {gpus: 1, time: 4h, fair_share: true}

params:
  hydra.run.dir: ${{ trial.dir }}
  +tag: ${{ trial.name }}       # Hydra's + adds a key that the config lacks

grid:
  optimizer: [adam, sgd]        # a config group
  optimizer.lr: [1e-4, 1e-3]
  optimizer.momentum: [0, 0.9]

# Adam has no momentum. Without it, its two trials at each rate are the same one: 6 trials in all.
rules:
  - when: {optimizer: adam}
    set: {optimizer.momentum: null}
