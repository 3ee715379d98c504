"""Credentials from a Prefect block. Only the block's name travels: the flow and each task fetch it for themselves."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from riemanninfer.errors import InputError


def _variables(block: str) -> dict[str, str]:
    from prefect.blocks.system import Secret
    from prefect.settings import get_current_settings

    if not get_current_settings().api.url:
        raise InputError("--credentials names a block on a Prefect server, and PREFECT_API_URL names no server.")
    try:
        variables = Secret.load(block, _sync=True).get()  # type: ignore[call-arg, union-attr]
    except ValueError:
        raise InputError(f"--credentials: the Prefect server has no Secret block named {block}.") from None
    if not isinstance(variables, dict) or not all(isinstance(value, str) for value in variables.values()):
        raise InputError(f'--credentials: the block {block} must hold a JSON object such as {{"NAME": "value"}}.')
    return variables


@contextmanager
def credentials(block: str | None) -> Iterator[None]:
    """Sets the block's environment variables for a while: a worker's next task may be somebody else's."""
    if not block:
        yield
        return
    from s3fs import S3FileSystem

    variables = _variables(block)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    S3FileSystem.clear_instance_cache()  # a connection keeps the keys that it was opened with
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
        S3FileSystem.clear_instance_cache()
