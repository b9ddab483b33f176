# Beaker's port follows from the recipe's text. The image, the mounts and the spec are in the id.
backend:
  kind: beaker
  spec: spec.yaml
  datasets:
    - {mountPath: /models, source: {beaker: me/models}}
    - {mountPath: /data, source: {beaker: me/corpus}}
params: {master_port: "${{ attempt.port }}"}
grid:
  backend.image: [me/one, me/two]
  lr: [1e-5, 3e-5]
