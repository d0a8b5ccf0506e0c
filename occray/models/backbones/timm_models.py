"""Any timm model, with an embedding layer in place of its classifier."""

from typing import Any

import torch
from torch import Tensor, nn

from occray.errors import OccrayError, unknown_name
from occray.models.backbones.base import embedding_layers
from occray.settings import ModelSettings

PREFIX = "timm:"


class TimmBackbone(nn.Module):
    def __init__(self, settings: ModelSettings, pretrained: bool = False) -> None:
        super().__init__()
        self.net = _create(settings.backbone.removeprefix(PREFIX), settings.image_size, pretrained)
        features = getattr(self.net, "head_hidden_size", self.net.num_features)
        self.neck = nn.Sequential(*embedding_layers(features, settings.embedding_size, settings.dropout))
        # From our [-1, 1] to the input that its published weights expect.
        mean, std = (torch.tensor(self.net.pretrained_cfg[key]).view(1, 3, 1, 1) for key in ("mean", "std"))
        self.gain, self.offset = nn.Buffer(0.5 / std), nn.Buffer((0.5 - mean) / std)

    def forward(self, images: Tensor) -> Tensor:
        return self.neck(self.net(images * self.gain + self.offset))

    def forward_stages(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        if not hasattr(self.net, "forward_intermediates"):
            raise OccrayError("this timm model does not give its stages; choose another, or --oreo.attention false.")
        last, maps = self.net.forward_intermediates(images * self.gain + self.offset)
        return maps, self.neck(self.net.forward_head(last))


def _create(name: str, image_size: int, pretrained: bool) -> Any:
    import timm  # takes seconds

    if not timm.is_model(name):  # also keeps a model file from naming a hub repository to fetch
        raise unknown_name("timm model", name, timm.list_models())
    config = timm.get_pretrained_cfg(name)
    size: dict[str, Any] = {"img_size": image_size} if config and config.fixed_input_size else {}
    return timm.create_model(name, pretrained=pretrained, num_classes=0, **size)
