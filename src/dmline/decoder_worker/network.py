"""A small U-Net that redraws a rectified patch as clean modules."""

from torch import Tensor, nn

from dmline.layers import Merge, conv


class RedrawNetwork(nn.Module):
    """Takes N × 1 × H × W grey levels (H and W multiples of 16) and gives N × 2 × H × W logits.

    The first channel is "a marked module lies here", whatever the polarity and the marking method.
    The second is "the symbol lies here".
    """

    def __init__(self) -> None:
        super().__init__()
        self.to_2 = nn.Sequential(conv(1, 16, 6, 2), conv(16, 16))
        self.to_4 = nn.Sequential(conv(16, 32, stride=2), conv(32, 32))
        self.to_8 = nn.Sequential(conv(32, 64, stride=2), conv(64, 64))
        self.to_16 = nn.Sequential(conv(64, 64, stride=2), conv(64, 64), conv(64, 64))
        self.whole = nn.Conv2d(64, 64, 1)
        self.up_8 = Merge(64, 64)
        self.up_4 = Merge(64, 32, depth=2)
        self.up_2 = Merge(32, 16)
        self.head = nn.Sequential(nn.Conv2d(16, 8, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, grey: Tensor) -> Tensor:
        centred = grey - grey.mean((2, 3), keepdim=True)
        at_2 = self.to_2(centred / (centred.abs().mean((2, 3), keepdim=True) + 1))
        at_4 = self.to_4(at_2)
        at_8 = self.to_8(at_4)
        at_16 = self.to_16(at_8)
        at_16 = at_16 + self.whole(at_16.mean((2, 3), keepdim=True))  # polarity and pitch hold for all of it
        return self.head(self.up_2(self.up_4(self.up_8(at_16, at_8), at_4), at_2))
