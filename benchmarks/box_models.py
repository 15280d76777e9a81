"""torchvision's Faster R-CNN and SSD, on timm's ImageNet ResNet-18, trained on dmline's generator."""

import time

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import nn
from torchvision.models import resnet18
from torchvision.models._utils import IntermediateLayerGetter
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.ssd import SSD

from dmline.training.batches import SceneBatches
from dmline.training.plans import Plan
from dmline.training.scenes import SCENE_PX

BATCH = 8
_LEVELS = {"layer2": "0", "layer3": "1", "layer4": "2"}


def box_of(corners):
    return [*corners.min(0), *corners.max(0)]


def _backbone():
    network = resnet18()
    network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return network


def faster_rcnn():
    """A narrow pyramid and head, and few proposals, so that a CPU gets through more pictures."""
    return FasterRCNN(
        BackboneWithFPN(_backbone(), _LEVELS, [128, 256, 512], 64),
        min_size=SCENE_PX,
        rpn_anchor_generator=AnchorGenerator(((16, 24), (36, 52), (72, 100), (128, 160)), ((0.5, 1, 2),) * 4),
        rpn_pre_nms_top_n_train=200,
        rpn_post_nms_top_n_train=100,
        rpn_pre_nms_top_n_test=200,
        rpn_post_nms_top_n_test=100,
        box_head=TwoMLPHead(64 * 49, 256),
        box_predictor=FastRCNNPredictor(256, 2),
        box_batch_size_per_image=32,
        box_score_thresh=0.02,
    )


def ssd():
    backbone = IntermediateLayerGetter(_backbone(), _LEVELS)
    backbone.out_channels = [128, 256, 512]
    anchors = DefaultBoxGenerator([[2], [2, 3], [2, 3]], scales=[0.09, 0.22, 0.5, 0.85])
    return SSD(backbone, anchors, (SCENE_PX, SCENE_PX), 2, score_thresh=0.02, detections_per_img=100)


MODELS = {"Faster R-CNN": faster_rcnn, "SSD": ssd}


def _tensor(image, device):
    return torch.from_numpy(image.copy()).to(device).expand(3, -1, -1) / 255


def _train(model: nn.Module, steps, device):
    batches = SceneBatches(Plan(network="detector", steps=steps, batch=BATCH))
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=1e-4, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1.5e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        scenes = batches.scenes(step)
        boxes = [torch.tensor(np.reshape([box_of(q) for q in s.quads], (-1, 4)), dtype=torch.float32) for s in scenes]
        targets = [
            {"boxes": b.to(device), "labels": torch.ones(len(b), dtype=torch.int64, device=device)} for b in boxes
        ]
        loss = sum(model([_tensor(scene.image, device) for scene in scenes], targets).values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()


def _in_bfloat16(backbone, device):
    """Only the backbone: the heads' box arithmetic needs full precision."""
    forward = backbone.forward

    def half(images):
        with torch.autocast(device, torch.bfloat16):
            maps = forward(images.contiguous(memory_format=torch.channels_last))
        return {name: features.float() for name, features in maps.items()}

    backbone.forward = half


def trained(name, folder, steps, device):
    """A function from a grey image to rows of left, top, right, bottom and score."""
    torch.manual_seed(0)
    model = MODELS[name]().to(device, memory_format=torch.channels_last)
    _in_bfloat16(model.backbone, device)
    if not (path := folder / f"{name}-{steps}.safetensors").exists():
        started_s = time.process_time()
        _train(model, steps, device)
        print(f"{name}: {steps} steps of {BATCH} pictures in {(time.process_time() - started_s) / 60:.1f} CPU minutes")
        folder.mkdir(parents=True, exist_ok=True)
        save_file({key: value.contiguous() for key, value in model.state_dict().items()}, path)
    model.load_state_dict(load_file(path))
    model.eval()

    @torch.inference_mode()
    def find(image):
        # Both would resize every picture to one size. Symbols must keep the size in pixels that they were learnt at.
        side = max(image.shape)
        model.transform.fixed_size = side, side
        if name == "SSD":
            model.anchor_generator._wh_pairs = [pairs * SCENE_PX / side for pairs in learnt_anchors]
        square = np.pad(image, [(0, side - length) for length in image.shape], constant_values=128)
        (found,) = model([_tensor(square, device)])
        return torch.cat([found["boxes"], found["scores"][:, None]], 1).double().cpu().numpy()

    learnt_anchors = name == "SSD" and model.anchor_generator._wh_pairs
    return find
