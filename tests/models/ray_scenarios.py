"""Runs one of the Ray examples and kills a worker on the way. test_ray.py gives it a network of its own."""

import contextlib
import fcntl
import io
import socket
import struct
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from pathlib import Path

import numpy as np
import psutil

EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "ray"


def bring_up_loopback():
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


@contextlib.contextmanager
def example(name, *arguments):
    with psutil.Popen([sys.executable, EXAMPLES / name, *arguments], stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()


def kill_a_busy_worker(driver):
    """One that is inside graphopt: its session has started a pool thread, and that is at work."""
    while driver.poll() is None:
        for process in driver.children(recursive=True):
            with contextlib.suppress(psutil.Error, OSError):
                for thread in process.threads():
                    name = Path(f"/proc/{process.pid}/task/{thread.id}/comm").read_text()
                    if name == "graphopt\n" and thread.user_time > 0.2:
                        assert_only_loopback_listens()
                        return process.kill()
        time.sleep(0.02)
    raise AssertionError("the example ended before a worker could be killed")


def assert_only_loopback_listens():
    hosts = {ip_address(each.laddr.ip) for each in psutil.net_connections() if each.status == "LISTEN"}
    assert hosts
    assert all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts), hosts


def batch(model, inputs, outputs):
    with example("batch_inference.py", model, inputs, outputs, "--threads", "2") as driver:
        kill_a_busy_worker(driver)
        assert driver.wait() == 0


def post(item):
    body = io.BytesIO()
    np.save(body, item)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open("http://127.0.0.1:8000", body.getvalue()) as response:
            return np.load(io.BytesIO(response.read()))
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def service(model, inputs, outputs):
    items = np.load(inputs)
    with example("service.py", model, "--threads", "2") as driver, ThreadPoolExecutor(16) as clients:
        assert any(line.startswith(b"Listening") for line in driver.stdout)
        wrong = clients.submit(post, items[0][1:])
        answers = [clients.submit(post, item) for item in items]
        kill_a_busy_worker(driver)
        assert not all(answer.done() for answer in answers)
        np.save(outputs, np.stack([answer.result() for answer in answers]))
        assert wrong.result()[0] == 400


if __name__ == "__main__":
    bring_up_loopback()
    {"batch": batch, "service": service}[sys.argv[1]](*sys.argv[2:])
