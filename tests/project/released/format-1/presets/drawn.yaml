run: {command: train.py, flags: bare}
search:
  method: random
  trials: 4
  seed: 7
  space: {lr: {min: 1e-5, max: 1e-3, log: true}, rank: {values: [8, 16]}, layers: {min: 2, max: 6}}
