version: v2
tasks:
  - name: train
    image: {beaker: me/base}
    command: [deepspeed, --master_port, 29500, train.py, --lr, 1e-4]
    result: {path: /output}
    resources: {gpuCount: 1}
    constraints: {cluster: [org/cluster]}
