"""Fused optimisers and the learning-rate schedule."""

import math

import torch
from torch import nn

from occray.settings import OptimizerSettings


def build_optimizer(module: nn.Module, settings: OptimizerSettings) -> torch.optim.Optimizer:
    groups = [
        {"params": [p for p in module.parameters() if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in module.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.name != "sgd":
        return torch.optim.Adam(groups, settings.lr, decoupled_weight_decay=settings.name == "adamw", fused=True)
    optimizer = torch.optim.SGD(groups, settings.lr, momentum=0.9, fused=True)
    for parameter in module.parameters():  # a skipped first step would leave these uninitialised
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def learning_rate(settings: OptimizerSettings, step: int, total_steps: int) -> float:
    """The rate of the update that follows `step` earlier ones."""
    warmup_steps = round(settings.warmup * total_steps)
    if step < warmup_steps:
        return settings.lr * (step + 1) / warmup_steps
    if settings.schedule == "constant":
        return settings.lr
    return settings.lr * (1 + math.cos(math.pi * (step - warmup_steps) / (total_steps - warmup_steps))) / 2
