import copy

import pytest
import torch
from torch import nn

from occray.settings import OptimizerSettings
from occray.training import muon
from occray.training.optimizer import build_optimizer


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (32, 3, 3, 3)])
def test_kernels_follow_pytorchs_muon_and_the_rest_its_adamw(shape):
    torch.manual_seed(0)
    ours = nn.ParameterList([torch.randn(shape).to(memory_format=torch.channels_last), torch.randn(5, 7)])
    start, (kernel, matrix) = copy.deepcopy(ours), (each.detach().flatten(1).clone() for each in ours)
    rates = {"lr": 0.01, "weight_decay": 0.4}
    optimizer = build_optimizer(ours, OptimizerSettings("muon", **rates))
    optimizer.found_inf = torch.zeros(())
    options = {"momentum": muon.MOMENTUM, "ns_steps": muon.ITERATIONS, "adjust_lr_fn": "match_rms_adamw"}
    references = [torch.optim.Muon([kernel], **rates, **options), torch.optim.AdamW([matrix], **rates)]
    for _ in range(3):
        for parameter, flat in zip(ours, (kernel, matrix), strict=True):
            parameter.grad = torch.randn_like(parameter)
            flat.grad = parameter.grad.flatten(1).clone()
        for each in (optimizer, *references):
            each.step()
    assert torch.equal(ours[0].grad.flatten(1), kernel.grad)
    moved = (kernel - start[0].flatten(1)).norm()
    assert (ours[0].flatten(1) - kernel).norm() < 0.02 * moved  # PyTorch's iterates in bf16
    torch.testing.assert_close(ours[1], matrix)


def test_a_kernel_without_a_gradient_to_follow_stays_finite():
    assert not muon.orthogonalised(torch.zeros(4, 9)).any()
