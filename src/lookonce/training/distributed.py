"""The processes that train together: one, or those that `torchrun` started."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn

from lookonce.errors import TrainingError
from lookonce.runtime.cores import usable_cores


@dataclass(frozen=True)
class Distributed:
    """This process's place among `world_size`. Only the main one, rank 0, writes."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def on_main(self, work: Callable[[], None]) -> None:
        """Run `work` on the main process while the others wait. If it fails, all of them stop."""
        failed = True
        try:
            if self.is_main:
                work()
            failed = False
        finally:
            if self.all_reduce_max(failed)[0] and not failed:
                raise TrainingError("stopping, because the first process has failed")

    def all_reduce_max(self, *values: float) -> list[float]:
        """Each value's maximum over the processes, so that all decide alike."""
        if self.world_size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def all_reduce_sum(self, tensor: Tensor) -> Tensor:
        """The sum of each process's `tensor`, on the CPU. It may be changed in place."""
        if self.world_size > 1:
            tensor = tensor.to(self.device)
            distributed.all_reduce(tensor)
        return tensor.cpu()

    def share_gradients(self, network: nn.Module) -> nn.Module:
        """`network`, wrapped so that its gradients are averaged over the processes."""
        if self.world_size == 1:
            return network
        return nn.parallel.DistributedDataParallel(network)

    def share_buffers(self, network: nn.Module) -> None:
        """Give every process the main process's batch-norm statistics."""
        if self.world_size > 1:
            for buffer in network.buffers():
                distributed.broadcast(buffer, 0)


@contextmanager
def join(device: str | None, threads: int | None = None) -> Iterator[Distributed]:
    """Choose the device and the threads, and join the other processes if there are any."""
    before = torch.get_num_threads()
    torch.set_num_threads(min(threads or before, usable_cores()))
    try:
        yield from _joined(device)
    finally:
        torch.set_num_threads(before)


def _joined(device: str | None) -> Iterator[Distributed]:
    chosen = _device(device)
    if chosen.type == "cpu":
        _keep_freed_memory()
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Distributed(chosen)
        return
    if chosen.type == "cuda":
        chosen = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(chosen)
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    try:
        yield Distributed(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _device(name: str | None) -> torch.device:
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": torch.mps.device_count()}
    name = name or ("cuda" if present["cuda"] else "cpu")
    kind, _, index = name.partition(":")
    if kind not in present or not (index or "0").isdecimal():
        raise TrainingError(f"no device {name!r}; give cpu, cuda, cuda:N or mps")
    if int(index or 0) >= present[kind]:
        raise TrainingError(f"PyTorch finds no {name} device here; give cpu as the `device=`")
    return torch.device(name)


def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(most_mappings, 0)
