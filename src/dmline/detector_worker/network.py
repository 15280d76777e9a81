"""A small CenterNet: each 8×8 cell says whether a symbol's centre is there, and where its corners are."""

from torch import Tensor, nn

from dmline.layers import Merge, conv


class DetectorNetwork(nn.Module):
    """Takes N × 1 × H × W grey levels (0 to 255; H and W multiples of 32) and gives N × 10 × H/8 × W/8.

    The channels are the logit of a centre, the log of a reach in cells, and four corners as (x, y) from
    the middle of the cell in units of that reach. The corners run clockwise from any one of them.
    """

    def __init__(self) -> None:
        super().__init__()
        self.to_8 = nn.Sequential(conv(1, 16, 6, 4), conv(16, 32, stride=2), conv(32, 32))
        self.to_16 = nn.Sequential(conv(32, 48, stride=2), conv(48, 48))
        self.to_32 = nn.Sequential(conv(48, 64, stride=2), conv(64, 64), conv(64, 64))
        self.up_16 = Merge(64, 48)
        self.up_8 = Merge(48, 32)
        self.head = nn.Conv2d(32, 10, 1)
        nn.init.normal_(self.head.weight, std=0.01)
        assert self.head.bias is not None
        self.head.bias.data = self.head.bias.new_tensor([-4, 0.5, -1, -1, 1, -1, 1, 1, -1, 1])

    def forward(self, grey: Tensor) -> Tensor:
        at_8 = self.to_8(grey - 128)
        at_16 = self.to_16(at_8)
        return self.head(self.up_8(self.up_16(self.to_32(at_16), at_16), at_8))
