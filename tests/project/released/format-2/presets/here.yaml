description: Evaluated, repeated, noted and pruned
run:
  command: sh job.sh
  warning: {signal: TERM, before: 1m}
  auto_resume: true
resources: {time: 1h}
grid:
  lr: [1, 2, 3]
params: {seed: 0, out: "${{ trial.dir }}"}
policy:
  stop: {silent: 30m}
  retry: {cause: [timeout, stalled], times: 2}
notify: {command: "true"}
evaluate:
  quiz:
    command: sh score.sh ${{ evaluation.checkpoint }} ${{ lr }}
metric: {name: quiz/accuracy, goal: max}
