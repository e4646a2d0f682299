"""The device, number format and batch size that suit this machine."""

import torch


def pick_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(name)


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is native. PyTorch emulates it elsewhere, more slowly than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def pick_dtype(precision: str, device: torch.device) -> torch.dtype:
    fastest = torch.bfloat16 if has_bf16(device) else torch.float32
    dtypes = {"auto": fastest, "fp32": torch.float32, "bf16": torch.bfloat16}
    if precision not in dtypes:
        raise ValueError(f"precision is {precision!r}; it must be one of {', '.join(dtypes)}")
    return dtypes[precision]


def batch_size(device: torch.device) -> int:
    """Small enough for a CPU's caches; on a GPU, two images for each GB of its memory."""
    if device.type != "cuda":
        return 8
    gigabytes: int = torch.cuda.get_device_properties(device).total_memory >> 30
    return min(128, max(4, gigabytes // 4 * 8))


def wait_for(device: torch.device) -> None:
    """A GPU works behind the program's back, so a clock means nothing until it has caught up."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
