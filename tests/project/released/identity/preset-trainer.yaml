# The bundled trainer's module name is in its trials' ids, and the interpreter's path is not.
run:
  command: ${{ ftsweep.python }} -m ftsweep.trainer
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
params: {model: org/small, dataset: rows.jsonl, output_dir: "${{ trial.dir }}"}
grid:
  run.launcher: [none, torchrun]
