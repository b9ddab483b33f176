"""The real Trainer on a tiny model, which takes its warning only at the steps in `--pauses`.

So a test can send the warning at once, and need not guess how long torch takes to start.
The first attempt also trains an unbroken run, in `unbroken/`, which saves starting torch again.
"""

import copy
import signal
import sys
import time

signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

import torch  # noqa: E402
import transformers  # noqa: E402

parser = transformers.HfArgumentParser(transformers.TrainingArguments)
parser.add_argument("--pauses", type=int, nargs="*", default=[])
arguments, own = parser.parse_args_into_dataclasses(sys.argv[1:])


class Pace(transformers.TrainerCallback):
    def on_log(self, args, state, control, **_):
        if state.global_step not in own.pauses or control.should_training_stop:
            return
        own.pauses.clear()
        (jit,) = (c for c in trainer.callback_handler.callbacks if hasattr(c, "jit_manager"))
        jit.jit_manager.kill_wait = 0
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        while not jit.jit_manager.is_checkpoint_requested:
            time.sleep(0.05)


def build(arguments, callbacks):
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=8, num_hidden_layers=1, **sizes)
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(8, (64, 6)).sort().values]
    model = transformers.LlamaForCausalLM(config)
    return transformers.Trainer(model, arguments, train_dataset=rows, callbacks=callbacks)


if not arguments.resume_from_checkpoint:
    plain = copy.copy(arguments)
    plain.output_dir, plain.enable_jit_checkpoint = "unbroken", False
    unbroken = build(plain, [])
    unbroken.remove_callback(transformers.ProgressCallback)  # so that it prints nothing
    unbroken.train()
    unbroken.save_state()

trainer = build(arguments, [Pace()])
trainer.train(resume_from_checkpoint=arguments.resume_from_checkpoint)
