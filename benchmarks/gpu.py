"""The detector on a torch device at 512×512, from host memory to quads, beside a ResNet-50 CenterNet in eager torch."""

import argparse

import numpy as np
import torch
from torch import nn

from benchmarks.costs import least_s
from benchmarks.peers import table
from dmline import geometry
from dmline.detector_worker.detector import Detector
from dmline.layers import Merge
from dmline.runtime import Model
from dmline.simulator.belt import Belt
from dmline.torch_runtime import TorchNetwork


class PaperSized(nn.Module):
    """ResNet-50, three levels fused to stride 4, and 15 channels of heads. Untrained, since only its time counts."""

    def __init__(self):
        super().__init__()
        import timm

        self.backbone = timm.create_model("resnet50", features_only=True, out_indices=(2, 3, 4))
        self.narrow = nn.ModuleList(nn.Conv2d(channels, 64, 1) for channels in (512, 1024))
        self.up_16, self.up_8 = Merge(2048, 64), Merge(64, 64)
        self.heads = nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(64, 15, 1))

    def forward(self, image):
        at_8, at_16, at_32 = self.backbone(image)
        return self.heads(self.up_8(self.up_16(at_32, self.narrow[1](at_16)), self.narrow[0](at_8)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--no-resnet", action="store_true", help="it needs timm")
    args = parser.parse_args()
    view = Belt(width=512, height=512, spacing_px=520).camera()
    frames = [view(300 + 3 * index, index) for index in range(args.batch)]
    detector = Detector(TorchNetwork("detector", Model().path("detector"), args.device))
    pairs = zip(detector.detect(frames, 0.5), Detector(Model().network("detector")).detect(frames, 0.5), strict=True)
    least = min(geometry.overlap(a[0].corners, b[0].corners)[0] for a, b in pairs)
    print(f"Least overlap with the CPU's best quad: {least:.2f}")
    runs = {"dmline": lambda batch: detector.detect(batch, 0.5)}
    if not args.no_resnet:
        paper = PaperSized().to(args.device).eval()

        @torch.inference_mode()
        def run_paper(batch):
            return paper(torch.from_numpy(np.stack(batch)).to(args.device)[:, None].expand(-1, 3, -1, -1).float()).cpu()

        runs["ResNet-50, eager"] = run_paper
    rows = []
    for name, run in runs.items():
        alone_s, batched_s = (least_s(lambda run=run, batch=batch: run(batch), 20) for batch in (frames[:1], frames))
        rows.append([name, f"{alone_s * 1000:.2f}", f"{len(frames) / batched_s:.0f}"])
    table([args.device, "ms alone", "frames a second, batched"], rows)


if __name__ == "__main__":
    main()
