from types import SimpleNamespace

import pytest
import torch

from benchmarks import tuned

EAGER_SECONDS = {None: 5, torch.bfloat16: 6, torch.float16: 7}


@pytest.mark.parametrize(
    ("device", "compiled_seconds", "path"),
    [("cuda", 1, "bfloat16, compiled"), ("cuda", 5.5, "float32, eager"), ("cpu", 1, "float32, compiled")],
)
def test_tuned_compiles_in_mixed_precision_on_a_gpu_though_eager_fp32_is_faster(
    monkeypatch, device, compiled_seconds, path
):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    monkeypatch.setattr(tuned, "has_bf16", lambda _: True)
    monkeypatch.setattr(tuned, "has_fp16", lambda _: device == "cuda")
    monkeypatch.setattr(tuned, "_build", lambda _, dtype, compiled: (dtype, compiled))
    monkeypatch.setattr(tuned, "_seconds", lambda _, step: compiled_seconds if step[1] else EAGER_SECONDS[step[0]])
    cell = SimpleNamespace(device=torch.device(device), task=SimpleNamespace(fixed_shapes=True))
    assert tuned.start(cell, may_compile=True)[1] == path
