# The Beaker spec that every group of the beaker-instruct preset patches. Its command suits a
# Tk-Instruct checkout in the image's working directory. Put in your own image and dataset.
version: v2
tasks:
  - name: train
    image: {beaker: your-name/instruct-trainer}
    command: [
      deepspeed, --master_port, 29500, src/run_s2s.py,
      --do_train, --do_eval, --do_predict, --predict_with_generate,
      --model_name_or_path, google/t5-xl-lm-adapt,
      --data_dir, /data/splits/default, --task_dir, /data/tasks,
      --output_dir, /output, --overwrite_output_dir, --cache_dir, ./cache, --overwrite_cache,
      --max_source_length, 1024, --max_target_length, 128, --generation_max_length, 128,
      --max_num_instances_per_task, 100, --max_num_instances_per_eval_task, 100,
      --add_task_name, "False", --add_task_definition, "True", --add_explanation, "False",
      --num_pos_examples, 2, --num_neg_examples, 0, --tk_instruct, "False",
      --per_device_train_batch_size, 1, --per_device_eval_batch_size, 2,
      --gradient_accumulation_steps, 2, --learning_rate, 5e-5, --num_train_epochs, 2,
      --lr_scheduler_type, constant, --warmup_steps, 0,
      --bf16, --deepspeed, ds_configs/stage2.config,
      --logging_strategy, steps, --logging_steps, 500,
      --evaluation_strategy, steps, --eval_steps, 500, --denser_evaluation, "True",
      --save_strategy, steps, --save_steps, 2500,
      --metric_for_best_model, rougeL, --greater_is_better, "True",
      --disable_tqdm, "True", --report_to, wandb, --run_name, instruct,
    ]
    envVars:
      - {name: CUDA_DEVICE_ORDER, value: PCI_BUS_ID}
      - {name: TRANSFORMERS_CACHE, value: ./cache}
      - {name: WANDB_PROJECT, value: instruct}
      - {name: WANDB_WATCH, value: "false"}
      - {name: WANDB_LOG_MODEL, value: "false"}
    datasets:
      - {mountPath: /data, source: {beaker: your-name/natural-instructions}}
    result: {path: /output}
    resources: {gpuCount: 8}
    constraints: {cluster: [your-org/your-cluster]}
    context: {priority: normal}
