"""The training step that a careful researcher would write."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class Trainer:
    def __init__(self, model: nn.Module, loss_of: Callable[[Tensor], Tensor]) -> None:
        self.loss_of = loss_of
        self.parameters = list(model.parameters())
        groups = [
            {"params": [p for p in self.parameters if p.dim() > 1], "weight_decay": 0.1},
            {"params": [p for p in self.parameters if p.dim() == 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, 4e-4, (0.9, 0.9999), fused=True)

    def step(self, ids: Tensor) -> float:
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=ids.is_cuda):
            loss = self.loss_of(ids)
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()
