"""Taking a request's body off the socket, within the limits. This is all that the event loop does with it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from multipart import parse_options_header
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from motorfm.data_registry.errors import LimitError
from motorfm.serve.problems import Refusal
from motorfm.serve.settings import Settings

FORM, JSON = "multipart/form-data", "application/json"
# More goes to a temporary file that has no name, so it cannot outlive the process.
HELD_BYTES = 2**20
# Parsed JSON takes many times its size, and parsing it stops the worker's other threads.
MOST_JSON_MB = 32


@dataclass(frozen=True)
class Body:
    kind: str
    boundary: str
    file: BinaryIO


@asynccontextmanager
async def received(request: Request, kinds: tuple[str, ...], settings: Settings) -> AsyncIterator[Body]:
    kind, options = parse_options_header(request.headers.get("content-type", ""))
    if kind not in kinds:
        raise HTTPException(415, f"Send the body as {' or '.join(kinds)}. With curl, use -F file=@pump.wav.")
    _check_size(int(request.headers.get("content-length", 0)), kind, settings)
    spool = UploadFile(cast(BinaryIO, SpooledTemporaryFile(HELD_BYTES)))  # noqa: SIM115
    try:
        await _fill(spool, request, kind, settings)
        yield Body(kind, options.get("boundary", ""), spool.file)
    finally:
        await spool.close()


async def _fill(spool: UploadFile, request: Request, kind: str, settings: Settings) -> None:
    size = 0
    try:
        async with asyncio.timeout(settings.upload_timeout):
            async for chunk in request.stream():
                size += len(chunk)
                _check_size(size, kind, settings)
                await spool.write(chunk)
    except TimeoutError:
        message = f"The upload took over {settings.upload_timeout} s. Send less."
        raise Refusal(408, message, {"Connection": "close"}, setting="--upload-timeout") from None
    await spool.seek(0)


def _check_size(size: int, kind: str, settings: Settings) -> None:
    if size > settings.max_body_mb * 1_000_000:
        message = f"The body is over the limit of {settings.max_body_mb} MB. Send less."
        raise Refusal(413, message, setting="--max-body-mb")
    if kind == JSON and size > MOST_JSON_MB * 1_000_000:
        raise LimitError(f"The JSON is over the limit of {MOST_JSON_MB} MB. Upload a file instead.")
