# With no command, a null counts: it takes its key out of the payload.
backend: {kind: tune, payload: payload.json}
params: {model: small, learning_rate: null}
grid:
  resources.gpus: [1, 2]
variants:
  data:
    base: {}
    other: {backend.datasets: [{path: org/other, type: huggingface}]}
