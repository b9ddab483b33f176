"""The real Trainer on a tiny model, which takes its warning only at the steps in `--pauses`.

So a test can send the warning at once, and need not guess how long torch takes to start.
"""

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
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        (jit,) = (c for c in trainer.callback_handler.callbacks if hasattr(c, "jit_manager"))
        while not jit.jit_manager.is_checkpoint_requested:
            time.sleep(0.05)


transformers.set_seed(0)
sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
config = transformers.LlamaConfig(vocab_size=8, num_hidden_layers=1, **sizes)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(8, (64, 6)).sort().values]
trainer = transformers.Trainer(
    transformers.LlamaForCausalLM(config), arguments, train_dataset=rows, callbacks=[Pace()]
)
trainer.train(resume_from_checkpoint=arguments.resume_from_checkpoint)
