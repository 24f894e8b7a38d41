"""The page for people, and its simulated example. Neither holds any data, so neither needs the token."""

import io
from functools import cache
from typing import Any

import soundfile
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from motorfm.data_registry.facts import FACTS
from motorfm.diagnosis.report.pages import render

router = APIRouter(include_in_schema=False)


@router.get("/")
def page(request: Request) -> Response:
    settings = request.app.state.settings
    values = {
        "facts": FACTS.values(),
        "needs_token": bool(settings.token),
        "max_body_mb": settings.max_body_mb,
    }
    return HTMLResponse(render("page.html", "motorfm.serve", **values))


@router.get("/example/recording.wav")
def example_file() -> Response:
    return Response(_example()[0], media_type="audio/wav")


@router.get("/example/facts")
def example_facts() -> dict[str, Any]:
    return _example()[1]


@cache
def _example() -> tuple[bytes, dict[str, Any]]:
    """A simulated outer-race defect as a WAV file, and the facts that the file cannot hold."""
    from motorfm.data_registry.simulators.vibration import example_recording

    recording = example_recording()
    group, wav = recording.groups[0], io.BytesIO()
    soundfile.write(wav, group.read(0, group.length).T, round(group.sample_rate), "FLOAT", format="WAV")
    machine = recording.machine
    return wav.getvalue(), {"rpm": machine.rpm, "bearing": machine.bearings[0].name, "unit": group.unit}
