"""The processes that a launcher started, on this machine or several."""

from datetime import timedelta

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

# One may wait for another to finish a long video or a sample film, far past the usual half hour.
_TIMEOUT = timedelta(days=7)


def processes() -> PartialState:
    """This process's index and device, and the number of processes. Alone, it is the first of one."""
    cpu = parse_flag_from_env("ACCELERATE_USE_CPU") or not torch.accelerator.is_available()
    return PartialState(cpu=cpu, timeout=_TIMEOUT)
