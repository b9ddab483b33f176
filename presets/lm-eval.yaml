# Train with the bundled trainer, then rank by lm-evaluation-harness: pip install lm-eval
# For a trainer of your own, copy `evaluate`, `vars` and `metric` into its preset.
description: Fine-tune, then score each trial's best checkpoint with lm-eval
extends: sft.yaml

params:
  metric_for_best_model: eval_loss  # so that save_total_limit spares the best checkpoint
vars:
  tasks: arc_easy,hellaswag     # names, or the paths of your own tasks' YAML files
evaluate:
  bench:
    # A LoRA checkpoint holds only the adapter, so lm-eval also needs the model under it.
    command: >-
      ${{ ftsweep.python }} -m lm_eval --model hf
      --model_args pretrained=${{ model + ",peft=" if lora else "" }}${{ evaluation.checkpoint }}
      --tasks ${{ vars.tasks }} --batch_size 8 --device ${{ "cuda" if resources.gpus else "cpu" }}
      --output_path ${{ evaluation.dir }}
    resources: {gpus: "${{ min(resources.gpus, 1) }}", time: 2h}
metric: {name: bench/arc_easy/acc, goal: null}  # lm-eval says which way is better
