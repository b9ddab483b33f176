"""The tables that real Lightning prints give back the figures that it returns."""

import json
import subprocess
import sys

import pytest

from ftsweep.metrics.stdout.lightning_table import lightning_scores

TESTS = """
import json, lightning, torch
from lightning.pytorch.loops import evaluation_loop

class Lit(lightning.LightningModule):
    def test_step(self, batch, index, dataloader_idx=0):
        self.log("test_acc", 0.44 + dataloader_idx, batch_size=1)
        self.log(("top 5", "only/second")[dataloader_idx], -1e-7, batch_size=1)
    def validation_step(self, batch):
        self.log("val_loss", 2.5, batch_size=1)

loader = torch.utils.data.DataLoader(range(2))
trainer = lightning.Trainer(logger=False)
runs = (trainer.test, loader), (trainer.test, [loader] * 2), (trainer.validate, loader)
for evaluation_loop._RICH_AVAILABLE in (True, False):
    for run, loaders in runs:
        returned = {k: v for each in run(Lit(), loaders) for k, v in each.items()}
        print("batches  12")
        print("RETURNED", json.dumps(returned), "END")
"""


@pytest.mark.torch
def test_each_table_gives_what_lightning_returned():
    done = subprocess.run([sys.executable, "-c", TESTS], capture_output=True, text=True, check=True)
    *runs, _ = done.stdout.split("END")
    assert len(runs) == 6
    for run in runs:
        printed, returned = run.split("RETURNED")
        assert lightning_scores(printed.splitlines()) == json.loads(returned) != {}


def test_what_rich_has_cut_short_is_not_read():
    table = """\
┃  Test metric   ┃  DataLoader 0  ┃
┡━━━━━━━━━━━━━━━━╇━━━━━━━━━━━━━━━━┩
│ a_very_long_n… │      0.5       │
│      loss      │ 1.23456789012… │
│      acc       │      0.25      │
└────────────────┴────────────────┘"""
    assert lightning_scores(table.splitlines()) == {"acc": 0.25}
