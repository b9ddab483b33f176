"""Run the real metric writers, each into its own folder, and note each one's own figures.

It is one program, since importing them takes longer than running them. For each NAME it leaves
`NAME/`, the output in `NAME.log`, and `{metric: [[step, value], ...]}` in `NAME.truth`.
"""

import json
import os
import sys
from collections import defaultdict
from pathlib import Path
from unittest import mock

os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB_CONSOLE="off",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
)

import lightning
import torch
import transformers
import wandb
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.trainer.connectors.logger_connector import logger_connector
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray
from torch.utils.tensorboard import SummaryWriter

DATA = [{"x": torch.tensor([n / 9]), "labels": torch.tensor([n / 3])} for n in range(10)]


def tensorboards_figures():
    """The scalars under the working directory, as TensorBoard's own loader reads them."""
    found = defaultdict(list)
    for path in sorted(Path().rglob("events.out.*")):
        for event in EventFileLoader(str(path)).Load():
            for value in event.summary.value:
                if not value.tensor.tensor_shape.dim and value.tensor.dtype in (1, 2):
                    found[value.tag].append((event.step, make_ndarray(value.tensor).item()))
    return found


def summary_writer():
    with SummaryWriter() as writer:
        writer.add_text("notes", "loss: 9")
        for step in range(0, 300, 10):
            writer.add_scalar("Loss/train", 3 / (step + 7), step)
            writer.add_scalar("Loss/val", 5 / (step + 7), step, new_style=True)
            writer.add_scalar("größe", step / 7, step, new_style=True, double_precision=True)
        writer.add_histogram("weights", torch.arange(9.0), 5)
    return tensorboards_figures()


def side_by_side():
    with SummaryWriter() as writer:
        for step in (1, 2):
            writer.add_scalars("loss", {"train": 1 / step, "val": 4 / step}, step)
    return {"loss/train": [(1, 1), (2, 0.5)], "loss/val": [(1, 4), (2, 2)]}


def wandb_run():
    found = defaultdict(list)
    with wandb.init(dir=".", config={"loss": 9}) as run:
        for step in range(5, 1505, 5):  # several blocks
            row = {"loss": 3 / step, "val/acc": step / 1700}
            run.log(row | {"note": "x" * (40_000 if step == 50 else 9)}, step=step)
            for name, value in row.items():
                found[name].append((step, value))
        run.log({"weights": wandb.Histogram([1, 2, 3])}, step=step)
    return found


class Line(torch.nn.Linear):
    def forward(self, x, labels):
        return {"loss": ((super().forward(x) - labels) ** 2).mean()}


class Lit(lightning.LightningModule):
    def __init__(self, on_bar):
        super().__init__()
        self.line, self.on_bar, self.figures = Line(1, 1), on_bar, defaultdict(list)

    def training_step(self, batch):
        loss = self.line(**batch)["loss"]
        self.log("train_loss", loss, prog_bar=self.on_bar)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.line(**batch)["loss"], prog_bar=self.on_bar, batch_size=1)

    def on_validation_end(self):
        if not self.trainer.sanity_checking:
            value = self.trainer.callback_metrics["val_loss"].item()
            self.figures["val_loss"].append((self.global_step - 1, value))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


def fit(on_bar=False, **options):
    model, loader = Lit(on_bar), torch.utils.data.DataLoader(DATA)
    lightning.Trainer(max_epochs=4, **options).fit(model, loader, loader)
    return model.figures


def lightning_default():
    return fit()


def lightning_without_tensorboard():
    with mock.patch.multiple(
        logger_connector, _TENSORBOARD_AVAILABLE=False, _TENSORBOARDX_AVAILABLE=False
    ):
        return fit()


def lightning_csv():
    keep_all = ModelCheckpoint(save_top_k=-1)
    logger = CSVLogger(".", flush_logs_every_n_steps=5)
    return fit(True, logger=logger, log_every_n_steps=5, callbacks=[TQDMProgressBar(), keep_all])


def hugging_face():
    os.environ["WANDB_DIR"] = os.getcwd()
    settings = transformers.TrainingArguments(
        os.getcwd(),
        max_steps=30,
        logging_steps=4,
        eval_strategy="steps",
        eval_steps=10,
        save_strategy="no",
        learning_rate=0.01,
        use_cpu=True,
        report_to=["tensorboard", "wandb"],
    )
    wandb.teardown()  # it has read the environment already
    trainer = transformers.Trainer(Line(1, 1), settings, train_dataset=DATA, eval_dataset=DATA)
    trainer.save_metrics("train", trainer.train().metrics)
    wandb.finish()
    history = trainer.state.log_history
    names = ("loss", "eval_loss", "learning_rate", "train_loss")
    return {name: [(row["step"], row[name]) for row in history if name in row] for name in names}


if __name__ == "__main__":
    root = Path(sys.argv[1])
    writers = summary_writer, side_by_side, wandb_run, lightning_default, lightning_csv
    for writer in (*writers, lightning_without_tensorboard, hugging_face):
        folder = root / writer.__name__
        folder.mkdir()
        os.chdir(folder)
        with open(f"{folder}.log", "wb") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        Path(f"{folder}.truth").write_text(json.dumps(writer()))
