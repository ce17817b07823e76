"""The bundled networks that torchvision, timm and transformers do not define."""

import torch
from torch import Tensor, nn


class MultiColumn(nn.Module):
    """MCNN, the crowd counter of Zhang et al. (2016): three columns for three sizes of head."""

    def __init__(self) -> None:
        super().__init__()
        self.columns = nn.ModuleList(self._column(*sizes) for sizes in ((16, 9), (20, 7), (24, 5)))
        self.density = nn.Conv2d(8 + 10 + 12, 1, 1)

    @staticmethod
    def _column(width: int, kernel: int) -> nn.Module:
        def block(before: int, after: int, size: int = kernel - 2) -> tuple[nn.Module, ...]:
            return nn.Conv2d(before, after, size, padding=size // 2), nn.ReLU()

        return nn.Sequential(
            *(*block(3, width, kernel), nn.MaxPool2d(2)),
            *(*block(width, 2 * width), nn.MaxPool2d(2)),
            *(*block(2 * width, width), *block(width, width // 2)),
        )

    def forward(self, image: Tensor) -> Tensor:
        return self.density(torch.cat([column(image) for column in self.columns], 1))


def _conv(before: int, after: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.SiLU())


class CrossStage(nn.Module):
    """YOLOv5's C3 block: bottlenecks on half of the channels, beside a bypass."""

    def __init__(self, before: int, after: int, depth: int, residual: bool) -> None:
        super().__init__()
        half = after // 2
        self.residual = residual
        self.enter, self.bypass = _conv(before, half), _conv(before, half)
        self.necks = nn.ModuleList(
            nn.Sequential(_conv(half, half), _conv(half, half, 3)) for _ in range(depth)
        )
        self.leave = _conv(after, after)

    def forward(self, x: Tensor) -> Tensor:
        y = self.enter(x)
        for neck in self.necks:
            y = y + neck(y) if self.residual else neck(y)
        return self.leave(torch.cat([y, self.bypass(x)], 1))


class PyramidPool(nn.Module):
    """YOLOv5's SPPF block."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.enter, self.leave = _conv(channels, channels // 2), _conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.enter(x)]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.leave(torch.cat(levels, 1))


class YoloV5L(nn.Module):
    """YOLOv5l, release 6: backbone, neck and three heads for 80 classes, before box decoding."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_conv(3, 64, 6, 2), self._stage(128, 3))
        self.p3, self.p4 = self._stage(256, 6), self._stage(512, 9)
        self.p5 = nn.Sequential(self._stage(1024, 3), PyramidPool(1024))
        self.side5, self.up4 = _conv(1024, 512), CrossStage(1024, 512, 3, False)
        self.side4, self.up3 = _conv(512, 256), CrossStage(512, 256, 3, False)
        self.down3, self.out4 = _conv(256, 256, 3, 2), CrossStage(512, 512, 3, False)
        self.down4, self.out5 = _conv(512, 512, 3, 2), CrossStage(1024, 1024, 3, False)
        self.heads = nn.ModuleList(nn.Conv2d(width, 3 * 85, 1) for width in (256, 512, 1024))

    @staticmethod
    def _stage(width: int, depth: int) -> nn.Module:
        return nn.Sequential(_conv(width // 2, width, 3, 2), CrossStage(width, width, depth, True))

    def forward(self, image: Tensor) -> list[Tensor]:
        p3 = self.p3(self.stem(image))
        p4 = self.p4(p3)
        side5 = self.side5(self.p5(p4))
        side4 = self.side4(self.up4(torch.cat([_doubled(side5), p4], 1)))
        small = self.up3(torch.cat([_doubled(side4), p3], 1))
        medium = self.out4(torch.cat([self.down3(small), side4], 1))
        large = self.out5(torch.cat([self.down4(medium), side5], 1))
        return [head(x) for head, x in zip(self.heads, (small, medium, large), strict=True)]


def _doubled(x: Tensor) -> Tensor:
    return nn.functional.interpolate(x, scale_factor=2.0)
