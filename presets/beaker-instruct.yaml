# Eleven instruction-tuning experiments on Beaker, all patching one base spec. Choose one:
#
#   ftsweep preview beaker-instruct --group hyper_tuning
#   ftsweep submit beaker-instruct --group model --backend my-beaker-profile
#
# The profile gives your workspace, budget, cluster and image.
description: Eleven named instruction-tuning experiments on Beaker

backend:
  kind: beaker
  # With no run.command, the spec's command serves. A parameter replaces its flag there, and null
  # removes it.
  spec: ${{ preset.dir }}/base/beaker-instruct-spec.yaml
  strict_flags: true            # a flag that the spec's command lacks is a typo: refuse it
  name: ${{ vars.title }}       # the experiment's description, and the start of its name

run:
  rename: {model: model_name_or_path}

vars:                           # for expressions only: these never become flags
  title: ${{ sweep.name }}-${{ trial.name }}-${{ sweep.date }}

params:
  master_port: ${{ attempt.port }}
  run_name: ${{ vars.title }}

metric: {name: eval_rougeL, goal: max}

# A group is laid over everything above, and its sweep is named beaker-instruct-<group>.
groups:
  num_of_tasks:
    description: How many training tasks are enough?
    grid: {vars.tasks: [8, 32, 128, 256, 512]}        # swept, but used only inside a path
    params:
      data_dir: /data/splits/tasks_${{ vars.tasks }}

  num_of_instances:
    description: How many examples of each task are enough?
    grid: {max_num_instances_per_task: [8, 32, 64, 128, 256, 512]}

  model:
    description: T5 in five sizes, each with a batch size and GPUs to fit
    grid:
      model:
        - google/t5-small-lm-adapt
        - google/t5-base-lm-adapt
        - google/t5-large-lm-adapt
        - google/t5-xl-lm-adapt
        - google/t5-xxl-lm-adapt
    params: {gradient_accumulation_steps: 1}
    # `else` chains the rules, so that the first match wins. The preview warns of a rule that no
    # trial matches.
    rules:
      - when: {model: "*small*"}
        set: {per_device_train_batch_size: 16, per_device_eval_batch_size: 32, resources.gpus: 1}
      - else: true
        when: {model: "*base*"}
        set: {per_device_train_batch_size: 8, per_device_eval_batch_size: 16, resources.gpus: 2}
      - else: true
        when: {model: "*large*"}
        set: {per_device_train_batch_size: 4, per_device_eval_batch_size: 8, resources.gpus: 4}
      - else: true
        when: {model: ["*3b*", "*-xl*"]}
        set: {per_device_train_batch_size: 2, per_device_eval_batch_size: 8, resources.gpus: 8}
      - else: true
        when: {model: ["*11b*", "*-xxl*"]}
        set:
          per_device_train_batch_size: 1
          per_device_eval_batch_size: 8
          resources.gpus: 8
          bf16: null
          deepspeed: ds_configs/stage3.config
          generation_max_length: 10
          denser_evaluation: false

  hyper_tuning:
    description: Learning rate against gradient accumulation
    grid:
      learning_rate: [1e-5, 3e-5, 5e-5, 1e-4, 1e-3]
      gradient_accumulation_steps: [2, 4, 8, 16]

  encoding:
    description: Twelve ways to describe a task to the model
    # Each variant is a named bundle, laid over these parameters. Its name is a column, not a flag.
    params:
      add_task_name: false
      add_task_definition: false
      num_pos_examples: 0
      num_neg_examples: 0
      add_explanation: false
    variants:
      encoding:
        input_only: {}
        task_name: {add_task_name: true}
        definition: {add_task_definition: true}
        pos1: {num_pos_examples: 1}
        pos2: {num_pos_examples: 2}
        pos4: {num_pos_examples: 4}
        definition_pos1: {add_task_definition: true, num_pos_examples: 1}
        definition_pos2: {add_task_definition: true, num_pos_examples: 2}
        definition_pos4: {add_task_definition: true, num_pos_examples: 4}
        definition_pos2_neg2: &both                   # a YAML anchor, reused just below
          {add_task_definition: true, num_pos_examples: 2, num_neg_examples: 2}
        definition_pos2_neg2_explained: {<<: *both, add_explanation: true}
        tk_instruct: {tk_instruct: true}

  test_sets:
    description: Ten choices of held-out tasks
    grid: {vars.set: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
    params:
      data_dir: /data/splits/set_${{ vars.set }}

  splits:
    description: Three choices of training tasks
    grid: {vars.split: [default, no_synthetic, supervised]}
    params:
      data_dir: /data/splits/${{ vars.split }}

  eval_pretrained_models:
    description: Public models under every encoding, with no training
    extends: encoding                                 # a group can build on another
    grid:
      model:
        - google/t5-small-lm-adapt
        - google/t5-base-lm-adapt
        - google/t5-large-lm-adapt
        - google/t5-xl-lm-adapt
        - google/t5-xxl-lm-adapt
        - bigscience/T0_3B
        - bigscience/T0
    resources: {gpus: 1}
    params:
      <<: &evaluation {do_train: null, bf16: null, evaluation_strategy: no, disable_tqdm: false}
      deepspeed: ds_configs/stage3.config
    rules:                                            # a glob is case-sensitive
      - when: {model: "*small*"}
        set: {per_device_eval_batch_size: 32}
      - else: true
        when: {model: "*base*"}
        set: {per_device_eval_batch_size: 16}
      - else: true
        when: {model: "*large*"}
        set: {per_device_eval_batch_size: 8}
      - else: true
        when: {model: ["*3b*", "*3B*", "*-xl*"]}
        set: {per_device_eval_batch_size: 4}
      - else: true
        when: {model: ["*11b*", "*11B*", "*-xxl*", bigscience/T0]}
        set: {per_device_eval_batch_size: 2, resources.gpus: 8}

  eval_ckpt:
    description: Your own checkpoints under every encoding, with no training
    extends: encoding
    run: {launcher: none, python: python}             # in place of the spec's deepspeed launcher
    variants:
      checkpoint:                                     # a Beaker dataset, and a subfolder or ""
        final: {vars.results: your-name/instruct-results, vars.subfolder: ""}
        step5000: {vars.results: your-name/instruct-results, vars.subfolder: checkpoint-5000}
    backend:
      datasets:                                       # mounted beside the spec's /data
        - {mountPath: /models/, source: {beaker: "${{ vars.results }}"}}
    resources: {gpus: 1}
    params:
      <<: *evaluation
      model: /models/${{ vars.subfolder }}
      master_port: null
      deepspeed: null
      per_device_eval_batch_size: 4

  supervised:
    description: Every encoding, with the test tasks among those trained on
    extends: encoding
    params: &supervised {data_dir: /data/splits/supervised, max_num_instances_per_task: 1000}

  multilingual:
    description: mT5 in five sizes, on the data of supervised
    extends: model
    grid:                                             # replaces the axis of the same key
      model: [google/mt5-small, google/mt5-base, google/mt5-large, google/mt5-xl, google/mt5-xxl]
    params: *supervised
    rules:                                            # these follow the rules of `model`
      - when: {model: "*-xl*"}
        set: {per_device_train_batch_size: 1, gradient_accumulation_steps: 2}
