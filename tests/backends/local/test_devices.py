"""MIG slices and AMD cards. No test machine has them, so NVML's answers are model-written."""

from pathlib import Path

import pynvml
import pytest

from ftsweep.backends.local import devices
from ftsweep.sweep.trial import Resources, Trial

A100 = "NVIDIA A100-SXM4-40GB"
NAMES = {
    "GPU-a": A100,
    "GPU-b": A100,
    "MIG-x": f"{A100} MIG 3g.20gb",
    "MIG-y": f"{A100} MIG 1g.5gb",
}


@pytest.fixture
def divided(monkeypatch):
    """Two cards, of which the second is in two slices."""

    def slice_at(card, place):
        if place not in (0, 2):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return "MIG-y" if place else "MIG-x"

    for name, answer in {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "DeviceGetCount": lambda: 2,
        "DeviceGetHandleByIndex": ["GPU-a", "GPU-b"].__getitem__,
        "DeviceGetMigMode": lambda card: [int(card == "GPU-b")] * 2,
        "DeviceGetMaxMigDeviceCount": lambda card: 7,
        "DeviceGetMigDeviceHandleByIndex": slice_at,
        "DeviceGetUUID": str,
        "DeviceGetName": NAMES.get,
    }.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    devices.installed.cache_clear()
    yield
    devices.installed.cache_clear()


def trial(*argv, listed=(), **wanted):
    place = dict.fromkeys(("id", "name", "dir", "workdir"), "")
    settings = {"devices": listed}
    return Trial(**place, kind="local", argv=argv, settings=settings, resources=Resources(**wanted))


def test_slices_stand_in_for_their_card_and_have_types_of_their_own(divided):
    found = {name: devices.type_of(name) for name in devices.pool({})}
    assert found == {"0": "a100", "MIG-x": "a100-3g.20gb", "MIG-y": "a100-1g.5gb"}
    for name, kind in found.items():
        assert devices.usable_by(trial(gpu=kind, gpus=1)) == [name]


def test_slices_do_not_train_together(divided):
    [problem] = devices.cannot_fit(trial(gpus=2))
    assert "only 1 (0)" in problem.message and "MIG" in problem.remedy


def test_deepspeed_gets_numbers_for_uuids(divided):
    listed = ["GPU-a", "MIG-x"]
    assert devices.usable_by(trial("python3", listed=listed, gpus=1)) == listed
    assert devices.usable_by(trial("deepspeed", listed=listed, gpus=1)) == ["0"]


def test_doctor_says_that_it_cannot_list_amd_cards(ws, monkeypatch):
    monkeypatch.setattr(devices, "installed", tuple)
    monkeypatch.setattr(devices, "AMD_DEVICE", "kfd")

    def warnings(**settings):
        return [f.message for f in ws.backend("local").doctor(settings) if f.level == "warning"]

    assert not warnings()
    Path("kfd").touch()
    assert "cannot list AMD GPUs" in warnings()[0]
    assert not warnings(devices=["0"])
