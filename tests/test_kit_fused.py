"""The fused copy of a network computes what its layers do, on each device that there is."""

import copy
import pickle
from unittest.mock import patch

import pytest
import timm
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from timm.models.inception_resnet_v2 import Block35
from timm.models.inception_v3 import InceptionA
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import taping
from caadkit import attacks
from caadkit.fastpath import accelerate
from caadkit.fused import kernels, winograd
from caadkit.fused.convolution import Convolution, Siblings
from caadkit.fused.graph import fuse
from caadkit.fused.kernels import Kernel, has_kernels
from caadkit.fused.replay import Replayed

pytestmark = pytest.mark.skipif(
    not has_kernels(torch.device("cpu"), torch.float32), reason="no x86 processor"
)
ON_GPU = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
]
EVERYWHERE = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=ON_GPU)])


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def error(found, expected):
    return ((found.cpu().double() - expected.cpu()).norm() / expected.norm().cpu()).item()


def gradient(network, images, **options):
    images = images.detach().requires_grad_()
    return torch.autograd.grad(network(images)[:, 0].sum(), images, **options)[0]


def network_of(name, side=96):
    network = timm.create_model(name, num_classes=10)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.weight, 0.5, 1)
            nn.init.normal_(layer.bias, 1, 0.2)
    torch.optim.swa_utils.update_bn([torch.rand(4, 3, side, side)], network)
    return network.eval()


@pytest.fixture
def small(device):
    return accelerate(network_of("test_resnet"), precision="fp32", device=device, graphs=True)


@EVERYWHERE
@settings(max_examples=160, derandomize=True, deadline=None, database=None)
@given(
    taps=st.sampled_from([*winograd.TILES, (1, 1), (2, 2), (4, 4), (7, 7)]),
    stride=st.sampled_from([1, 1, 2]),
    channels=st.sampled_from(
        [(3, 8, 1), (1, 5, 1), (48, 56, 1), (48, 56, 1), (8, 8, 8), (8, 12, 2)]
    ),
    size=st.tuples(st.sampled_from([1, 3, 17]), st.integers(7, 30), st.integers(7, 30)),
    padding=st.tuples(st.integers(0, 6), st.integers(0, 6)),
    extras=st.tuples(*[st.booleans()] * 4),
)
def test_a_kernel_gives_the_convolution_and_its_gradient(
    device, taps, stride, channels, size, padding, extras
):
    (inputs, outputs, groups), (biased, summed, relu, as_on_gpu) = channels, extras
    geometry = (stride, stride), (padding[0] % taps[0], padding[1] % taps[1])
    weight, bias = torch.randn(outputs, inputs // groups, *taps), torch.randn(outputs) * biased
    features = torch.randn(size[0], inputs, *size[1:], dtype=torch.double, requires_grad=True)
    expected = F.conv2d(features, weight.double(), bias.double(), *geometry, groups=groups)
    other = torch.randn(expected.shape)
    (expected_gradient,) = torch.autograd.grad(expected, features, other.double())
    expected = expected.detach() + other * summed

    kernel = Kernel(weight.to(device), bias.to(device) if biased else None, *geometry, groups)
    other = other.to(device)
    with patch.object(kernels, "on_cpu", lambda tensor: tensor.is_cpu and not as_on_gpu):
        found = kernel.forward(
            features.detach().float().to(device), other if summed else None, relu
        )
        assert error(found, expected.relu() if relu else expected) < 3e-5
        assert error(kernel.backward(other, features.shape), expected_gradient) < 3e-5


@EVERYWHERE
@pytest.mark.parametrize(
    "name",
    ["resnet26", "inception_v3", "inception_resnet_v2", "mobilenetv3_small_050", "seresnet18"],
)
def test_a_fused_network_keeps_its_logits_and_gradients(name, device):
    network, images = network_of(name, 139), torch.rand(3, 3, 139, 139)
    fast = accelerate(network, precision="fp32", device=device)
    kinds = {type(layer) for layer in fuse(fast.network).modules()}
    assert Convolution in kinds and (Siblings in kinds or not name.startswith("inception"))
    assert error(fast(images.to(device)), network(images)) < 1e-3
    assert error(gradient(fast, images.to(device)), gradient(network, images)) < 0.05


@EVERYWHERE
def test_each_kind_of_fused_layer_works_in_bf16(device, monkeypatch):
    if not has_kernels(torch.device(device), torch.bfloat16):  # Then as on a GPU, and emulated.
        monkeypatch.setattr(kernels, "has_bf16", lambda device: True)
        monkeypatch.setattr(kernels, "on_cpu", lambda tensor: False)
    blocks = nn.Conv2d(3, 320, 3, 2), nn.ReLU(), Block35(0.17), InceptionA(320, 32)
    network = nn.Sequential(
        *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 4)
    ).eval()
    fast, images = accelerate(network, precision="bf16", device=device), torch.rand(2, 3, 13, 13)
    assert error(fast(images.to(device)), network(images)) < 0.03
    assert error(gradient(fast, images.to(device)), gradient(network, images)) < 0.3


@EVERYWHERE
def test_replayed_calls_and_their_gradients_may_come_in_any_order(small, device, monkeypatch):
    network = small.network
    if device == "cpu":
        taping.stand_in_for_cuda_graphs(monkeypatch)
        small = Replayed(fuse(network))
    batches = [torch.rand(2, 3, 64, 64, device=device, requires_grad=True) for _ in range(8)]
    results = [small(images) for images in batches]
    assert results[-1].grad_fn.name() == "_ReplayBackward"
    for images, logits in zip(batches, results, strict=True):
        assert error(logits, network(images)) < 1e-4
        for _ in range(2):
            (found,) = torch.autograd.grad(logits[:, 0].sum(), images, retain_graph=True)
            assert error(found, gradient(network, images)) < 0.02


@EVERYWHERE
def test_a_gradient_has_a_gradient(device):
    fast = accelerate(network_of("inception_v3"), precision="fp32", device=device, graphs=True)
    images = torch.rand(1, 3, 96, 96, device=device, requires_grad=True)

    def curvature(network):
        (first,) = torch.autograd.grad(network(images).logsumexp(1), images, create_graph=True)
        return torch.autograd.grad(first.square().sum(), images)[0]

    for _ in range(5 if device == "cuda" else 1):  # The last ones are replayed.
        assert error(curvature(fast), curvature(fast.network)) < 0.1


@EVERYWHERE
def test_hooks_and_changes_of_the_layers_take_effect(small, device):
    images, seen = torch.rand(2, 3, 64, 64, device=device), []
    before = small(images)
    with small.network.layer1[0].conv1.register_forward_hook(lambda *_: seen.append(1)):
        small(images)
    assert seen == [1]
    small.network.layer2[0].conv1.weight.mul_(2)
    assert error(small(images), before) > 1e-2 > 1e-4 > error(small(images), small.network(images))
    small.network.fc = nn.Identity().eval()
    assert small(images).shape != before.shape
    small.requires_grad_()(images).sum().backward()
    assert all(weight.grad is not None for weight in small.parameters())


@EVERYWHERE
def test_a_used_model_can_be_copied_saved_and_transformed(small, device):
    images = torch.rand(2, 3, 64, 64, device=device)
    with torch.inference_mode():
        logits = small(images)
    for same in (copy.deepcopy(small), pickle.loads(pickle.dumps(small))):
        assert error(same(images), logits) < 1e-5
    found = torch.func.grad(lambda x: small(x)[:, 0].sum())(images)
    assert error(found, gradient(small, images)) < 0.02
    assert small(images[:0]).shape == (0, 10)


def test_a_network_that_draws_in_python_keeps_drawing():
    class Jittery(nn.Sequential):
        def forward(self, images):
            return super().forward(images + torch.rand(()).item()).mean((2, 3))

    fast, images = accelerate(Jittery(nn.Conv2d(3, 4, 3)), device="cpu"), torch.rand(1, 3, 8, 8)
    assert not torch.equal(fast(images), fast(images))


@pytest.mark.parametrize("name", ["bim", "pgd", "mi_fgsm", "nwsec"])
def test_no_step_of_the_loop_waits_for_a_value(name):
    """On a GPU, each of these operations would stop the program until the device has caught up."""
    model = accelerate(network_of("test_resnet"), device="cpu")

    class Waits(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            tags = torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape
            self.count += any(tag in func.tags for tag in tags)
            return func(*args, **kwargs or {})

    def waits(steps):
        with Waits() as watch:
            getattr(attacks, name)(
                model, torch.rand(1, 3, 32, 32), torch.tensor([1]), 0.1, steps=steps
            )
        return watch.count

    waits(1)
    assert 0 < waits(1) == waits(4)
