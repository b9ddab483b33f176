# Every kind of value, and every way in which a parameter is passed.
description: "Values: café, and a # that is no comment"
run:
  command: train.py --seed 0 --tag 'two words' --drop me
  rename: {model: model_name_or_path}
  switches: [bf16]
env: {PLAIN: text, NUMBER: 1.50, FLAG: true, UNSET: null, PLACE: "${{ trial.dir }}/cache"}
vars: {unused: 1, size: 8}
params:
  model: org/small
  bf16: true
  drop: null
  whole: 1.0
  grouped: 400_000
  tiny: 1e-8
  negative: -0.5
  answer: no
  clock: 06:00:00
  zeros: 010
  accented: "café ☃"
  lines: "one\ntwo"
  list: [q, 2, [3.0, true]]
  nested: {inner: {key: 1}}
  computed: ${{ vars.size * 2 / 3 }}
  sweep_facts: ${{ sweep.name }}-${{ sweep.date }}-${{ sweep.timestamp }}
  trial_facts: ${{ trial.id }}-${{ trial.name }}
  folder: ${{ trial.dir }}
  attempt_facts: ${{ attempt.number }}:${{ attempt.port }}:${{ attempt.host }}:${{ attempt.node_rank }}
  checkpoint: ${{ attempt.checkpoint }}
zip:
  - {seed: [1, 2], steps: [10, 20]}
variants:
  style:
    space: {}
    equals: {run.flags: equals}
    dashed: {run.flags: dashed}
    bare: {run.flags: bare}
    none: {run.flags: none}
    switches: {run.switches: all, eval: false}
