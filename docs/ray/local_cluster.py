"""A Ray cluster for the examples."""

import importlib
import os
from typing import Any

# Ray reads these when it is imported. Despite its name, the first keeps it on loopback on every system.
os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray


def start(cpus: int, *, serves: bool = False) -> None:
    """Joins the cluster that RAY_ADDRESS names, or else starts one that only this machine can reach."""

    # Nested, so that Ray sends the workers its code and not its name.
    def keep_replicas_on_loopback() -> None:
        """Each replica of Ray Serve 2.61 opens a port on all interfaces, and no option says otherwise."""
        replica: Any = importlib.import_module("ray.serve._private.replica")
        listen = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, _address: listen(server, "127.0.0.1:0")

    if "RAY_ADDRESS" in os.environ:
        ray.init()
    else:
        setup = {"worker_process_setup_hook": keep_replicas_on_loopback} if serves else {}
        ray.init("local", num_cpus=cpus, include_dashboard=False, runtime_env=setup)
