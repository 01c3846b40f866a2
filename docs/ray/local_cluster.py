"""A Ray cluster for the examples."""

import os

# Ray reads these when it is imported. Despite its name, the first keeps it on loopback on every system.
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray


def start(cpus: int) -> None:
    """Joins the cluster that RAY_ADDRESS names, or else starts one that only this machine can reach."""
    if "RAY_ADDRESS" in os.environ:
        ray.init()
    else:
        ray.init("local", num_cpus=cpus, include_dashboard=False)
