"""The device, number format and batch size that suit this machine."""

import ctypes
import platform

import torch

SMALL_SIDE = 64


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


def batch_size(device: torch.device, side: int = 299) -> int:
    """Small enough for a CPU's caches; on a GPU, two images for each GB of its memory.

    Images of up to 64 pixels a `side` come eight times as many.
    """
    factor = 8 if side <= SMALL_SIDE else 1
    if device.type != "cuda":
        return 8 * factor
    gigabytes: int = torch.cuda.get_device_properties(device).total_memory >> 30
    return min(128, max(4, gigabytes // 4 * 8)) * factor


def keep_freed_memory() -> None:
    """glibc gives each large freed tensor back to the system, and the next one faults page by page.

    That can take from a tenth to as long as the arithmetic. This holds for the whole process.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # As malloc.h numbers them.
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 1 << 30)


def forbid_tf32() -> None:
    """cuDNN would run fp32 convolutions in TF32, and verdicts would vary with the card."""
    torch.backends.cudnn.allow_tf32 = False


def wait_for(device: torch.device) -> None:
    """A GPU works behind the program's back, so a clock means nothing until it has caught up."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
