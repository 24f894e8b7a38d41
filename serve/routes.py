"""The REST operations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic_core import to_json

from motorfm.diagnosis.model import Model
from motorfm.diagnosis.report.html import render_report
from motorfm.diagnosis.result import Diagnosis
from motorfm.serve.access import check_access
from motorfm.serve.body import FORM, JSON, Body, received
from motorfm.serve.problems import documented
from motorfm.serve.schemas import (
    DiagnosisBody,
    Embedding,
    Health,
    Inspection,
    ModelList,
    ServedModel,
    request_body,
)
from motorfm.serve.submission import Submission, decoded


class _DirectRoute(APIRoute):
    """Hands the endpoint its bare request, and so spares it the time of FastAPI's parameter machinery."""

    def get_route_handler(self) -> Callable[..., Any]:
        return self.endpoint


computing = APIRouter(route_class=_DirectRoute, generate_unique_id_function=attrgetter("name"))
router = APIRouter(generate_unique_id_function=attrgetter("name"))
_GUARDED: dict[str, Any] = {"security": [{"bearer": []}, {}]}
_TAKES_RECORDING: dict[str, Any] = {
    "responses": documented(),
    "openapi_extra": request_body(FORM, JSON) | _GUARDED,
}


@computing.post("/v1/diagnose", response_model=DiagnosisBody, **_TAKES_RECORDING)
async def diagnose(request: Request) -> Response:
    """Diagnose one recording. The answer is the object that `motorfm diagnose --json` prints."""
    return await _compute(request, lambda given: _json(_diagnosis(request, given).to_dict()))


@computing.post("/v1/report", response_class=HTMLResponse, **_TAKES_RECORDING)
async def report(request: Request) -> Response:
    """Diagnose one recording, and answer with the HTML that `motorfm diagnose --report` writes."""
    return await _compute(
        request, lambda given: HTMLResponse(render_report([_diagnosis(request, given, traces=True)]))
    )


@computing.post("/v1/embed", response_model=Embedding, **_TAKES_RECORDING)
async def embed(request: Request) -> Response:
    """The backbone's features for each window and channel."""

    def job(given: Submission) -> Response:
        name, model = _model(request, given)
        recording = given.recording()
        features = model.embed(recording)
        about = {"source": recording.source, "model": name, "model_sha256": model.sha256}
        return _json(about | {"shape": features.shape, "embedding": features})

    return await _compute(request, job)


@computing.post(
    "/v1/inspect",
    response_model=Inspection,
    responses=documented(400, 401, 403, 408, 413, 415, 422, 503),
    openapi_extra=request_body(FORM) | _GUARDED,
)
async def inspect(request: Request) -> Response:
    """What is read from a file, as `motorfm inspect --json` prints it."""
    return await _compute(request, lambda given: _json(given.inspection()), (FORM,))


@router.get("/v1/models", responses=documented(401, 403), openapi_extra=_GUARDED)
def models(request: Request) -> ModelList:
    """The models on offer, and the checkpoints that are damaged."""
    check_access(request)
    catalog = request.app.state.catalog
    catalog.refresh()
    return ModelList(
        models=[
            ServedModel(
                name=entry.name,
                kind=entry.model and entry.model.kind,
                sha256=entry.model and entry.model.sha256,
                default=entry is catalog.default,
                problem=entry.problem,
            )
            for entry in catalog.entries()
        ]
    )


@router.get("/healthz")
async def health() -> Health:
    """Answers once the models are loaded, even when the queue is full. It needs no token."""
    return Health(status="ok")


@router.get(
    "/metrics", response_class=PlainTextResponse, responses=documented(401, 403), openapi_extra=_GUARDED
)
def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over the workers."""
    check_access(request)
    return Response(request.app.state.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)


async def _compute(
    request: Request, job: Callable[[Submission], Response], kinds: tuple[str, ...] = (FORM, JSON)
) -> Response:
    """The body is taken by hand, because FastAPI would read all of it before any check."""
    check_access(request)
    state = request.app.state

    def answer(body: Body) -> Response:
        with decoded(body, state.settings) as given:
            return job(given)

    with state.workload.place():
        async with received(request, kinds, state.settings) as body:
            return await state.workload.run(request, partial(answer, body))


def _model(request: Request, given: Submission) -> tuple[str, Model]:
    name, model = request.app.state.catalog.get(given.model)
    request.state.logged = {"model": name, "sha256": model.sha256}
    return name, model


def _diagnosis(request: Request, given: Submission, traces: bool = False) -> Diagnosis:
    name, model = _model(request, given)
    diagnosis = replace(model.diagnose(given.recording(), traces=traces), model=name)
    request.app.state.metrics.diagnoses.labels(name, diagnosis.status, diagnosis.action).inc()
    request.state.logged["action"] = diagnosis.action
    return diagnosis


def _json(value: Any) -> Response:
    return Response(to_json(value, inf_nan_mode="null", fallback=methodcaller("tolist")), media_type=JSON)
