"""The tuned baseline: the best of stock PyTorch, one trial at a time.

Data and augmentation on the device, channels-last, a fused optimiser, and by stopwatch the fastest of eager steps in
each precision and `torch.compile(mode="reduce-overhead")`.
"""

import torch
from torch import nn

from afbench.engine.cell import Cell
from afbench.engine.clock import clock
from afbench.engine.device import has_bf16, has_fp16
from benchmarks.plain import Step, stock_loss, stock_model, stock_optimizer, task_batches


def _build(cell: Cell, dtype: torch.dtype | None, compiled: bool) -> Step:
    model = stock_model(cell)
    if cell.task.channels_last:
        model.to(memory_format=torch.channels_last)
    forward = torch.compile(model, mode="reduce-overhead") if compiled else model
    optimizer = stock_optimizer(cell, model, fused=True)
    scaler = torch.amp.GradScaler(cell.device.type, enabled=dtype is torch.float16)
    batches, compute_loss = task_batches(cell), stock_loss(cell)

    def step() -> None:
        optimizer.zero_grad()
        batch = next(batches)
        with torch.autocast(cell.device.type, dtype, enabled=dtype is not None):
            loss = compute_loss(forward, batch)
        scaler.scale(loss).backward()
        if cell.recipe.clip_norm:
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), cell.recipe.clip_norm, foreach=True)
        scaler.step(optimizer)
        scaler.update()

    return step


def _seconds(cell: Cell, step: Step) -> float:
    step()
    times: list[float] = []
    while len(times) < (20 if cell.device.type == "cuda" else 2) or sum(times) < 0.3:
        start = clock.read(cell.device)
        step()
        times.append(clock.read(cell.device) - start)
    return min(times)


def start(cell: Cell, may_compile: bool) -> tuple[Step, str]:
    torch.backends.cudnn.benchmark = cell.task.fixed_shapes
    mixed = [torch.bfloat16] if has_bf16(cell.device) else []
    if has_fp16(cell.device):
        mixed.append(torch.float16)
    eager = {dtype: _seconds(cell, _build(cell, dtype, compiled=False)) for dtype in [None, *mixed]}
    fastest = min(eager, key=eager.__getitem__)
    if may_compile and cell.task.fixed_shapes:  # torch.compile stops at an LSTM or a GRU
        # Eager steps on a GPU wait for the host, so fp32 can win there only because it launches no casts.
        dtype = mixed[0] if cell.device.type == "cuda" and mixed else fastest
        step = _build(cell, dtype, compiled=True)
        if _seconds(cell, step) < eager[fastest]:
            return step, f"{_name(dtype)}, compiled"
    return _build(cell, fastest, compiled=False), f"{_name(fastest)}, eager"


def _name(dtype: torch.dtype | None) -> str:
    return str(dtype or torch.float32).removeprefix("torch.")
