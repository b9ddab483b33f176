# What `ftsweep demo` opens.
extends: demo
name: demo
description: Teach a small language model to turn cafe orders into tickets, and test what it learnt

# Each trial's best checkpoint writes the tickets of the orders that it was not trained on.
evaluate:
  tickets:
    command: >-
      ${{ ftsweep.python }} -m ftsweep.trainer.score
      --checkpoint ${{ evaluation.checkpoint }} --params ${{ params }}
metric: {name: tickets/exact_match, goal: max}
