import json
import shutil

import numpy as np
import onnx
import pytest
import torch

import dmline
from dmline import geometry
from dmline.decoder_worker.rectify import SQUARE
from dmline.decoder_worker.refiner import refine
from dmline.detector_worker.detector import Detector
from dmline.detector_worker.peaks import find_peaks
from dmline.runtime import SHIPPED, Model
from dmline.simulator.hard import many
from dmline.torch_runtime import TorchNetwork
from dmline.training import loop
from dmline.training.patches import make_patch
from dmline.training.scenes import make_scene
from tests.pictures import picture, texts

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.mark.parametrize("device", DEVICES)
def test_torch_and_onnx_runtime_give_the_same_quads(device):
    images = [many(np.random.default_rng(seed), 9)[0] for seed in range(5)]
    by_onnx = Detector(Model().network("detector")).detect(images, 0.4)
    by_torch = Detector(TorchNetwork("detector", Model().path("detector"), device))
    for _ in range(4):  # on CUDA the later rounds replay a graph
        for image, ours, theirs in zip(images, by_onnx, by_torch.detect(images, 0.4), strict=True):
            assert len(ours) == len(theirs) == 9
            for quad in ours:
                twin = max(theirs, key=lambda other: geometry.overlap(quad.corners, other.corners)[0])
                assert geometry.overlap(quad.corners, twin.corners)[0] > 0.8  # int8 against floats
                a, b = (refine(Model().network("refiner"), image, q).corners for q in (quad, twin))
                assert geometry.overlap(a, b)[0] > 0.94
                assert twin.confidence == pytest.approx(quad.confidence, abs=0.08)


@pytest.mark.parametrize("device", DEVICES)
def test_peaks_found_on_the_device_are_those_found_on_the_host(device):
    network = TorchNetwork("detector", Model().path("detector"), device)
    images = [make_scene(np.random.default_rng(seed)).image for seed in range(6)] + [np.zeros((192, 192), np.uint8)]
    for peaks, output in zip(network.peaks(images, -1.0), network(images), strict=True):
        assert peaks == pytest.approx(find_peaks(np.ascontiguousarray(output), -1.0), abs=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_both_runtimes_redraw_alike(device):
    patches = [make_patch(np.random.default_rng(seed), SQUARE).image for seed in range(8)]
    theirs = TorchNetwork("redraw", Model().path("redraw"), device)(patches)
    assert np.mean(np.greater(Model().network("redraw")(patches), 0) == np.greater(theirs, 0)) > 0.97


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_a_missing_gpu_is_a_clear_error():
    with pytest.raises(dmline.ConfigError, match="no such GPU"):
        dmline.read(picture("a"), device="cuda")


def test_the_generator_is_seeded_and_its_labels_are_where_the_symbols_are():
    scenes = [make_scene(np.random.default_rng(seed)) for seed in range(40)]
    assert np.array_equal(scenes[3].image, make_scene(np.random.default_rng(3)).image)
    found = Detector(Model().network("detector")).detect([scene.image for scene in scenes], 0.3)
    hits = [
        any(geometry.overlap(label, quad.corners)[0] > 0.5 for quad in quads)
        for scene, quads in zip(scenes, found, strict=True)
        for label in scene.quads
    ]
    assert len(hits) > 40 and np.mean(hits) > 0.75


@pytest.mark.parametrize("name", loop.RECIPES)
def test_training_lowers_the_loss_and_writes_a_model_that_loads(tmp_path, name):
    loop.train(loop.Plan(name, steps=60, batch=4), tmp_path, save_every=20)
    curve = [json.loads(line) for line in (tmp_path / f"{name}.jsonl").read_text().splitlines()]
    first, _, last = (sum(point.values()) - point["step"] for point in curve)
    assert last < first
    assert np.isfinite(Model(tmp_path).network(name)([np.eye(64, dtype=np.uint8)])).all()
    assert Model(tmp_path).version != Model().version


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    plan = loop.Plan("refiner", steps=8, batch=4)
    monkeypatch.setattr(loop, "export", lambda *_: None)
    loop.train(plan, tmp_path / "whole", save_every=4)
    step = loop.Optimiser.step
    calls = iter(range(6))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(loop.Optimiser, "step", lambda *arguments: (next(calls), step(*arguments)))
        loop.train(plan, tmp_path / "broken", save_every=4)
    loop.train(plan, tmp_path / "broken", save_every=4)
    whole, broken = (torch.load(tmp_path / run / "refiner.checkpoint")["network"] for run in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole)
    with pytest.raises(dmline.DmlineError, match="another plan"):
        loop.train(loop.Plan("refiner", steps=9), tmp_path / "whole")


def test_the_train_command_goes_on_from_the_shipped_network(rig):
    assert (
        rig.finished("train", "refiner", "--from", "default", "--steps", 2, "--batch", 16, "--out", "mine").status == 0
    )
    assert texts(picture("mine"), model=rig.folder / "mine") == ["mine"]


def test_a_wrong_model_is_refused_by_name(tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
    shutil.copy(SHIPPED / "redraw.onnx", tmp_path / "a/detector.onnx")
    (tmp_path / "b/detector.onnx").write_text("no model")
    newer = onnx.load(SHIPPED / "detector.onnx")
    onnx.helper.set_model_props(newer, {"dmline_network": "detector", "dmline_format": "2"})
    onnx.save(newer, tmp_path / "c/detector.onnx")
    for name, cause in (("a", "not dmline's detector"), ("b", "not an ONNX"), ("c", "format 2"), ("d", "holds no")):
        with pytest.raises(dmline.InputError, match=cause):
            dmline.read(picture("a"), model=tmp_path / name)
