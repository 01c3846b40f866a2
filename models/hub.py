"""Fetches files by name from Hugging Face."""

import sys
from pathlib import Path

from telemetry import import_without_telemetry

_PATIENCE_SECONDS = 10


def fetch(repository: str, filename: str) -> Path | None:
    """Returns the file's place in the user's cache, or says why it cannot be had and returns None."""
    hub = import_without_telemetry("huggingface_hub")
    if isinstance(cached := hub.try_to_load_from_cache(repository, filename), str):
        return Path(cached)
    try:
        # A download retries for minutes where there is no network. This asks once.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, filename), timeout=_PATIENCE_SECONDS)
        return Path(hub.hf_hub_download(repository, filename))
    except Exception as error:  # The hub's, its HTTP client's and the file system's errors share no base.
        reason = str(error).strip().partition("\n")[0]
        print(f"Cannot fetch {repository} from Hugging Face: {reason}", file=sys.stderr)
        return None
