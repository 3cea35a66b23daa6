"""A whole training step as a CUDA graph: one launch in place of thousands."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from afbench.tasks.base import Batch


def capture(
    step: Callable[[Batch], Tensor], example: Batch, model: nn.Module, stream: torch.cuda.Stream | None
) -> Callable[[Batch], Tensor]:
    """Record a step that has been warmed up on this stream.

    Each graph has its own stream and memory pool. Graphs captured on one stream would share cuBLAS's workspace, and
    corrupt it when replayed side by side.
    """
    inputs = tuple(tensor.clone() for tensor in example)
    graph = torch.cuda.CUDAGraph()
    model.zero_grad()  # so that the gradients are allocated in the graph's pool
    with torch.cuda.graph(graph, stream=stream):
        loss = step(inputs)

    def replay(batch: Batch) -> Tensor:
        for place, tensor in zip(inputs, batch, strict=True):
            place.copy_(tensor)
        graph.replay()
        return loss  # overwritten by the next replay

    return replay
