"""Keeping numerical libraries within the CPUs that this process may really use."""

import os
from functools import cache

import joblib
from threadpoolctl import ThreadpoolController


@cache
def controller() -> ThreadpoolController:
    """The loaded BLAS and OpenMP libraries. Finding them is slow, so a fork server does it once."""
    return ThreadpoolController()


def cap_threads(most: int | None) -> None:
    """Cap BLAS, which counts the host's cores, at what joblib reads from the cgroup's quota."""
    if most is not None:
        os.environ["LOKY_MAX_CPU_COUNT"] = str(most)
    allowed = joblib.cpu_count()
    for library in controller().lib_controllers:
        if library.num_threads > allowed:
            library.set_num_threads(allowed)
