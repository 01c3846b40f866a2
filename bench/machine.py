"""Describes the machine that the benchmark runs on."""

import os
import platform
from pathlib import Path


def processor() -> str:
    """Virtual machines often give a bare brand name, so the family and the vector extensions go with it."""
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    info = {key.strip(): value.strip() for key, _, value in lines}
    flags = info.get("flags", info.get("Features", "")).split()
    details = [f"{key} {info[key]}" for key in ("cpu family", "model") if key in info]
    details += [
        flag for flag in ("avx2", "avx512f", "avx512_vnni", "amx_int8", "asimd", "sve") if flag in flags
    ]
    details.append(f"{len(os.sched_getaffinity(0))} logical cores")
    return f"{info.get('model name', platform.machine())} ({', '.join(details)})"
