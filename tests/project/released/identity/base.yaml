# A comment.
optimizer: {lr: 1e-1, name: sgd}
removed: 3
