"""Find a layer by name, and read its output."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from torch import Tensor, nn


def find_layer(model: nn.Module, name: str | None) -> nn.Module:
    """The outermost module of that name, under any wrappers; with None, the middle one."""
    modules: dict[str, nn.Module] = dict(model.named_modules())
    if name is None:
        layers = [m for m in modules.values() if isinstance(m, nn.Conv2d | nn.Linear)]
        if not layers:
            raise ValueError("the model has no convolution or linear layer; name a layer")
        return layers[(len(layers) - 1) // 2]
    found = [path for path in modules if f".{path}".endswith(f".{name}")]
    outermost = [p for p in found if p.count(".") == min(path.count(".") for path in found)]
    if len(outermost) != 1:
        names = outermost or [path for path in modules if path]
        shown = ", ".join(sorted(names, key=lambda path: path.count("."))[:16])
        raise ValueError(f"{len(outermost)} layers are named {name!r}. Choose one such as: {shown}")
    return modules[outermost[0]]


@contextmanager
def tapped(
    models: Sequence[nn.Module], name: str | None
) -> Iterator[Callable[[], tuple[nn.Module, Tensor]]]:
    """Gives a function that, after a forward pass, returns the layer and its output, (N, D)."""
    latest: list[tuple[nn.Module, Tensor]] = []

    def keep(layer: nn.Module, inputs: object, output: Tensor | tuple[Tensor, ...]) -> None:
        features = output if isinstance(output, Tensor) else output[0]
        # A copy, since the next layer may work in place.
        latest[:] = [(layer, features.float().flatten(1).clone())]

    def take() -> tuple[nn.Module, Tensor]:
        if not latest:
            raise ValueError(f"the model does not call its layer {name or 'in the middle'}")
        return latest.pop()

    with ExitStack() as hooks:
        for model in models:
            hooks.enter_context(find_layer(model, name).register_forward_hook(keep))
        yield take
