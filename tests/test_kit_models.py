import pytest
import timm
import torch
from torch import nn

from caadkit import hardware, transforms
from caadkit.fastpath import accelerate
from caadkit.models import load_model
from caadkit.pixels import to_pixels, to_tensor


def with_statistics(network):
    """Fresh batch norms do nothing, and folding them would prove nothing."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.running_var, module.weight):
                nn.init.uniform_(tensor, 0.5, 1.2)
            for tensor in (module.running_mean, module.bias):
                nn.init.normal_(tensor, std=0.1)
    return network.eval()


def logits_and_gradient(network, images):
    images = images.clone().requires_grad_()
    logits = network(images)
    return logits.detach(), torch.autograd.grad(logits[:, 0].sum(), images)[0]


def assert_alike(network, fast, images, tolerance):
    pairs = zip(
        logits_and_gradient(network, images), logits_and_gradient(fast, images), strict=True
    )
    for plain, quick in pairs:
        assert (plain - quick).norm() < tolerance * plain.norm()


def norms(network):
    return sum(isinstance(module, nn.BatchNorm2d) for module in network.modules())


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("name", ["resnet18", "inception_v3", "inception_resnet_v2"])
def test_the_fast_path_folds_every_norm_and_keeps_logits_and_gradients(name):
    network = with_statistics(timm.create_model(name))
    fast = accelerate(network, precision="fp32", device="cpu")
    assert norms(fast) == 0 < norms(network)
    assert not any(weight.requires_grad for weight in fast.parameters())
    assert all(weight.requires_grad for weight in network.parameters())
    assert_alike(network, fast, torch.rand(2, 3, 96, 96), 0.02)


class Tangled(nn.Module):
    def __init__(self, how):
        super().__init__()
        self.conv, self.norm, self.how = nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3), how

    def forward(self, images):
        features = self.conv(images)
        if self.how == "branch" and features.sum() > 1e9:
            return features
        other = {"skip": features, "reuse": self.conv(images) if self.how == "reuse" else 0}
        return (self.norm(features) + other.get(self.how, 0)).mean((2, 3))


@pytest.mark.parametrize("how", ["skip", "reuse", "branch"])
def test_a_norm_that_cannot_be_folded_safely_stays(how):
    network = with_statistics(Tangled(how))
    fast = accelerate(network, precision="fp32", device="cpu")
    assert norms(fast) == 1
    assert_alike(network, fast, torch.rand(2, 3, 8, 8), 1e-5)


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_bf16_is_the_default_where_it_is_native(tiny_model, monkeypatch, native, dtype):
    monkeypatch.setattr(hardware, "has_bf16", lambda device: native)
    model = load_model(tiny_model, device="cpu")
    assert {weight.dtype for weight in model.parameters()} == {dtype}
    plain = load_model(tiny_model, device="cpu", fast=False)
    assert_alike(plain, model, torch.rand(1, 3, 50, 40), 0.3 if native else 1e-3)


def test_a_model_for_other_classes_is_refused(tiny_model):
    with pytest.raises(ValueError, match="1000 classes; the data set has 10"):
        load_model(tiny_model, classes=10)


def small_vit(folder, kind="ViTForImageClassification"):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 32, "num_labels": 7}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    processor = transformers.ViTImageProcessor(
        size={"height": 32, "width": 32}, image_mean=[0.2, 0.4, 0.6], image_std=[0.5, 0.3, 0.1]
    )
    model = getattr(transformers, kind)(config).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def test_a_transformers_model_answers_as_its_own_library_does(tmp_path):
    model, processor = small_vit(tmp_path)
    pixels = to_pixels(torch.rand(2, 3, 32, 32))
    expected = model(**processor(list(pixels), return_tensors="pt")).logits
    ours = load_model(tmp_path, device="cpu", precision="fp32", classes=7)
    torch.testing.assert_close(ours(to_tensor(pixels)), expected, atol=1e-5, rtol=1e-3)


def test_a_transformers_model_with_no_head_is_refused(tmp_path):
    small_vit(tmp_path, "ViTModel")
    with pytest.raises(ValueError, match="no trained classifier: it lacks classifier"):
        load_model(tmp_path)


def test_saving_rounds_to_the_nearest_level():
    levels = torch.tensor([-3, 0.4, 0.6, 127.49, 254.6, 300]).view(1, 3, 1, 2)
    assert sorted(to_pixels(levels / 255).ravel()) == [0, 0, 1, 127, 255, 255]


def test_jpeg_loses_more_at_a_lower_quality():
    images = to_tensor(to_pixels(torch.rand(2, 1, 32, 32).expand(-1, 3, -1, -1)))
    low, high = ((transforms.jpeg(images, q) - images).abs().mean() for q in (20, 95))
    assert 0 < 4 * high < low


def test_resize_pad_draws_by_seed_and_image_never_by_batch():
    images = torch.rand(3, 3, 299, 299) / 2 + 0.5

    def draws(batch, seed):
        return torch.stack(list(transforms.resize_pad(batch, 4, seed)))

    together = draws(images, 0)
    assert together.shape == (4, 3, 3, 331, 331)
    sides = {int(n) for n in (together[:, :, 0] > 0).any(2).sum(2).ravel()}
    assert len(sides) > 3 and sides <= set(range(310, 331))
    assert torch.equal(together[:, 2], draws(images[2:], 0)[:, 0])
    assert not torch.equal(together, draws(images, 1))
