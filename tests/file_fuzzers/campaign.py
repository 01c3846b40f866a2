"""Runs each of libFuzzer's targets for a time, and fails if one finds something."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx

BUILD = Path(__file__).resolve().parents[2] / "build" / "libfuzzer"
TARGETS = ["importer", "text_ir", "npy", "npz", "image", "options_file", "cache", "compiled_file"]
LARGEST_FILE = 32 << 10
CAPS = ["-timeout=25", "-rss_limit_mb=3072", "-malloc_limit_mb=512", f"-max_len={LARGEST_FILE}"]


def add_node_tests(corpus):
    """Our own seeds lack the rare ops."""
    for model in (Path(onnx.__file__).parent / "backend" / "test" / "data" / "node").glob("*/model.onnx"):
        if model.stat().st_size <= LARGEST_FILE // 8 and "expanded" not in model.parent.name:
            (corpus / model.parent.name).write_bytes(model.read_bytes())


def fuzz(target, seconds):
    folder = BUILD / "campaign" / target
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    if target == "importer":
        add_node_tests(corpus)
    command = [BUILD / "bin" / "file_fuzzers", f"--target={target}", f"--seeds={corpus}", *CAPS]
    command += [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/", corpus]
    with (folder / "log").open("w") as log, tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"TMPDIR": scratch, "UBSAN_OPTIONS": "print_stacktrace=1"}
        is_clean = subprocess.run(command, stderr=log, env=environment, check=False).returncode == 0
    report = (folder / "log").read_text(errors="replace")
    pattern = r"^Done \d+ runs.*" if is_clean else r"^SUMMARY.*|Test unit written to.*"
    print(f"{target}: {'; '.join(re.findall(pattern, report, re.MULTILINE))}", flush=True)
    return is_clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        if not all(list(pool.map(lambda target: fuzz(target, arguments.seconds), arguments.targets))):
            sys.exit(f"The logs are in {BUILD / 'campaign'}.")


if __name__ == "__main__":
    main()
