from contextlib import ExitStack
from dataclasses import replace

import pytest
from starlette.testclient import TestClient

import motorfm
from benchmarks.serving import EXAMPLE_FACTS, example_wav, running, variant
from motorfm.backbone import checkpoint
from motorfm.serve.app import create_app
from motorfm.serve.settings import Settings


class Client(TestClient):
    def upload(self, file, path="/v1/diagnose", name="pump.wav", headers=None, **fields):
        return self.post(path, files={"file": (name, file)}, data=EXAMPLE_FACTS | fields, headers=headers)


@pytest.fixture(scope="session")
def wav():
    return example_wav()


@pytest.fixture(scope="session")
def client():
    """The service in this process, with its default settings."""
    with Client(create_app(Settings()), "http://localhost") as client:
        yield client


@pytest.fixture
def start():
    """Starts the service in this process, with the given settings."""
    with ExitStack() as stack:
        yield lambda **given: stack.enter_context(Client(create_app(Settings(**given)), "http://localhost"))


@pytest.fixture(scope="session")
def taught(tmp_path_factory, example, example_model):
    """A folder with a fine-tuned model named `pump`, and a baseline of two assets named `route`."""
    models = tmp_path_factory.mktemp("taught")
    example_model.save(models / "pump")
    rows = motorfm.read_manifest(example / "healthy.csv")[:10]
    rows = [replace(row, facts=row.facts | {"asset": f"P-10{row.number % 2}"}) for row in rows]
    motorfm.learn_baseline(rows).save(models / "route")
    return models


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """The real command, with a second model named `pump`."""
    models = tmp_path_factory.mktemp("models")
    checkpoint.save(variant(0), models / "pump")
    with running("--models", models) as service:
        yield service
