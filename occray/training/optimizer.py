"""Fused optimisers and the learning-rate schedule."""

import math

import torch
from torch import nn

from occray.settings import OptimizerSettings


def build_optimizer(module: nn.Module, settings: OptimizerSettings) -> torch.optim.Optimizer:
    """Its state exists from the start, for Partial FC's table and because the first step may be skipped."""
    groups = [
        {"params": [p for p in module.parameters() if p.ndim > 1], "weight_decay": settings.weight_decay},
        {"params": [p for p in module.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.name == "sgd":
        sgd = torch.optim.SGD(groups, settings.lr, momentum=0.9, fused=True)
        sgd.state.update({p: {"momentum_buffer": torch.zeros_like(p)} for p in module.parameters()})
        return sgd
    adam = torch.optim.Adam(groups, settings.lr, decoupled_weight_decay=settings.name == "adamw", fused=True)
    for p in module.parameters():
        adam.state[p] = {"step": p.new_zeros(()), "exp_avg": torch.zeros_like(p), "exp_avg_sq": torch.zeros_like(p)}
    return adam


def learning_rate(settings: OptimizerSettings, step: int, total_steps: int, batch_size: int) -> float:
    """The rate of the update that follows `step` earlier ones."""
    peak = settings.lr * (batch_size / (settings.lr_batch_size or batch_size))
    warmup_steps = round(settings.warmup * total_steps)
    if step < warmup_steps:
        return peak * (step + 1) / warmup_steps
    done = (step - warmup_steps) / (total_steps - warmup_steps)
    return peak * {"constant": 1, "cosine": (1 + math.cos(math.pi * done)) / 2, "linear": 1 - done}[settings.schedule]
