import math

import pytest
import torch

from railnets.detect.assignment import assign
from railnets.detect.heads import Level, flatten_levels
from railnets.detect.loss import Batch, box_losses, region_loss
from railnets.detect.scene import IGNORE
from railnets.hdta.network import make_hdta
from railnets.nn.optim import make_optimizer, rate_factor
from railnets.runtime.cost import size_of


def test_size_is_the_papers():
    network = make_hdta(box_classes=8, region_classes=3, design="paper").eval()
    with torch.no_grad():
        levels, regions = network(torch.zeros(1, 3, 640, 640))
    size = size_of(network, 640, 640)
    assert size["gflops"] == pytest.approx(4.5, rel=0.03)
    assert size["parameters"] == pytest.approx(0.89e6, rel=0.01)
    assert [tuple(level.logits.shape) for level in levels] == [(1, 80, 80, 8), (1, 40, 40, 8)]
    assert regions.shape == (1, 3, 160, 160)


@pytest.mark.parametrize(
    ("boxes", "regions", "outputs"), [(2, 0, {"boxes", "scores"}), (0, 2, {"regions"})]
)
@pytest.mark.parametrize("design", ["standard", "edge", "paper"])
def test_a_missing_task_has_no_head(design, boxes, regions, outputs):
    network = make_hdta(boxes, regions, design)
    results = network.infer(torch.rand(2, 3, 32, 64) * 255)
    assert results.keys() == outputs
    sum(value.sum() for value in results.values()).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())


def flat_levels(classes=2, side=64):
    """Every cell predicts a 16 px box round itself, with a logit of 0."""
    levels = []
    for stride in (8, 16):
        steps = (torch.arange(side // stride) + 0.5) * stride
        centres = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1)[None]
        logits = torch.zeros(*centres.shape[:3], classes, requires_grad=True)
        levels.append(Level(torch.cat((centres - 8, centres + 8), dim=-1), logits, stride))
    return levels


def batch_of(boxes, crowd=False, known=(True, True)):
    boxes = torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4)
    zeros = torch.zeros(len(boxes), dtype=torch.long)
    return Batch(None, boxes, zeros, zeros.bool() | crowd, zeros, None, torch.tensor([known]), None)


def test_every_tiny_box_gets_a_cell():
    boxes = torch.tensor(
        [[0, 0, 1, 1], [15.5, 15.5, 16.5, 16.5], [63, 63, 64, 64], [40, 8, 42, 10], [43, 8, 45, 10]]
    )
    zeros = torch.zeros(len(boxes), dtype=torch.long)
    chosen = assign(*flatten_levels(flat_levels()), flat_levels(), boxes, zeros, zeros)
    assert set(chosen.objects.tolist()) == set(range(len(boxes)))


def gradients(batch):
    levels = flat_levels()
    sum(box_losses(levels, batch).values()).backward()
    return levels[0].logits.grad[0]


def test_background_lowers_every_confidence():
    assert (gradients(batch_of([])) > 0).all()


def test_an_object_raises_its_own_class_only():
    at_object = gradients(batch_of([12, 12, 28, 28]))[2, 2]
    assert at_object[0] < 0 < at_object[1]


def test_an_unlabelled_class_is_not_background():
    grad = gradients(batch_of([12, 12, 28, 28], known=(True, False)))
    assert grad[..., 0].any()
    assert not grad[..., 1].any()


def test_a_crowd_is_neither_object_nor_background():
    grad = gradients(batch_of([0, 0, 31, 31], crowd=True))
    assert not grad[:4, :4, 0].any()
    assert (grad[4:, 4:] > 0).all()


def test_region_loss_of_an_even_guess():
    masks = torch.zeros(1, 8, 8, dtype=torch.uint8)
    masks[:, :4] = 1
    loss = region_loss(torch.zeros(1, 2, 2, 2), masks, torch.ones(1, 2, dtype=torch.bool))
    assert loss.item() == pytest.approx(math.log(2) + 0.5)


def test_a_region_thinner_than_a_cell_is_taught():
    masks, logits = torch.zeros(1, 32, 32, dtype=torch.uint8), torch.zeros(1, 2, 8, 8)
    masks[:, :, 5], logits[:, 1] = 1, -3
    region_loss(logits.requires_grad_(), masks, torch.ones(1, 2, dtype=torch.bool)).backward()
    assert (logits.grad[0, 1, :, 1] < 0).all()


def test_an_unlabelled_region_may_stand_for_background():
    masks, logits = torch.zeros(1, 8, 8, dtype=torch.uint8), torch.zeros(1, 3, 2, 2)
    logits[:, 2] = 20
    assert region_loss(logits, masks, torch.tensor([[True, True, False]])) < 1e-6
    assert region_loss(logits, masks, torch.tensor([[True, True, True]])) > 10
    assert region_loss(logits, masks + IGNORE, torch.tensor([[True, True, True]])) == 0


def test_the_papers_schedule_drops_after_epoch_243():
    assert [rate_factor(epoch, 300, 0.01, "step") for epoch in (10, 242, 243)] == [1, 1, 0.1]
    assert rate_factor(0, 300, 0.01, "step") == pytest.approx(1 / 3)


@pytest.mark.parametrize("inputs", [4, 24, 144])
def test_muon_agrees_with_torchs_on_a_matrix(inputs, monkeypatch):
    monkeypatch.setattr("railnets.nn.optim.has_native_bfloat16", lambda device: False)
    torch.manual_seed(0)
    convolution = torch.nn.Conv2d(inputs, 16, 1, bias=False)
    start = convolution.weight.detach().flatten(1).clone()
    matrix = start.clone().requires_grad_()
    ours = make_optimizer(convolution, "muon", 0.01, 0.1)
    theirs = torch.optim.Muon([matrix], 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for grad in torch.randn(3, 16, inputs):
        convolution.weight.grad, matrix.grad = grad[..., None, None].clone(), grad.clone()
        ours.step()
        theirs.step()
    assert (convolution.weight.flatten(1) - matrix).norm() < 0.05 * (matrix - start).norm()


def test_compiling_breaks_no_graph():
    network = make_hdta(2, 2, "edge", state_size=2).to(memory_format=torch.channels_last)
    pictures, results = torch.randint(0, 255, (2, 3, 32, 64), dtype=torch.uint8), []
    for forward in (network, torch.compile(network, fullgraph=True, backend="aot_eager")):
        levels, regions = forward(pictures)
        loss = regions.square().mean() + sum(level.logits.mean() for level in levels)
        results.append([loss, *torch.autograd.grad(loss, list(network.backbone.parameters()))])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
