# What starts the command, and the hardware that it gets.
backend: {kind: slurm, partition: ignored}
run: {command: train.py}
resources: {gpu: H100, gpus: 2, cpus: 4, mem: 8G, time: 1h}
grid:
  run.launcher: [none, torchrun, torch-launch, deepspeed, accelerate]
variants:
  change:
    nothing: {}
    python: {run.python: python3.11}
    setup: {run.setup: "module load cuda\nexport OUT=${{ trial.dir }}"}
    workdir: {run.workdir: src}
    cpu: {resources.gpu: null, resources.gpus: 0}
    nodes: {resources.nodes: 2}
    arguments: {run.launcher_args: [--tee, 3]}
rules:
  - when: {change: arguments, run.launcher: none}
    skip: true
  - when: {change: nodes, run.launcher: deepspeed}
    skip: true
