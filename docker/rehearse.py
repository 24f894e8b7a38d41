"""Runs the steps of service.Dockerfile with /opt and /tmp in a scratch folder, then uses the result."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from dockerfile_parse import DockerfileParser

ROOT = Path(__file__).parents[1]


def copy_context(destination: Path) -> None:
    """What .dockerignore lets through, so that a file missing from its list fails here too."""
    destination.mkdir(parents=True)
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            copy = shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy
            copy(ROOT / line[1:], destination / line[1:])


def use(url: str, token: str) -> None:
    def ask(path: str, body: bytes | None = None, kind: str = "") -> bytes:
        headers = {"Authorization": f"Bearer {token}", "Content-Type": kind}
        return build_opener(ProxyHandler({})).open(Request(url + path, body, headers), timeout=120).read()

    for path in ("/", "/static/page.js", "/docs", "/metrics"):
        ask(path)
    edge = secrets.token_hex()
    heading = f'--{edge}\r\nContent-Disposition: form-data; name="file"; filename="example.wav"\r\n\r\n'
    form = heading.encode() + ask("/example.wav") + b"\r\n"
    upload = form + f"--{edge}--\r\n".encode(), f"multipart/form-data; boundary={edge}"
    diagnosis = json.loads(ask("/v1/diagnose", *upload))
    assert diagnosis["answer"]["location"] == "outer", diagnosis
    assert b"uPlot" in ask("/v1/report", *upload), "the report has no plots"


def main(scratch: Path) -> None:
    opt = scratch / "opt"
    with (ROOT / "docker/service.Dockerfile").open("rb") as file:
        structure = DockerfileParser(fileobj=file).structure
    steps = [
        (step["instruction"], re.sub("/(opt|tmp)/", rf"{scratch}/\1/", step["value"])) for step in structure
    ]
    last = dict(steps)
    assert last["USER"].split(":")[0] not in ("0", "root"), "the service would run as root"

    for instruction, value in steps:
        if instruction == "COPY" and value.startswith(". "):
            copy_context(Path(value[2:]))
        elif instruction == "RUN":
            path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
            subprocess.run(
                value, shell=True, check=True, stdout=subprocess.DEVNULL, env=os.environ | {"PATH": path}
            )
    shutil.rmtree(opt / "source")
    assert not list(opt.glob("motorfm/lib/*/site-packages/torch")), "torch is in the service image"

    token = secrets.token_urlsafe()
    settings = (pair.split("=", 1) for pair in last["ENV"].split())
    env = {name: os.path.expandvars(value) for name, value in settings} | {"MOTORFM_TOKEN": token}
    # Later options win, which keeps this off the network and off any port in use.
    command = [*json.loads(last["ENTRYPOINT"]), "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, env=env, cwd=scratch, stderr=subprocess.PIPE, text=True) as service:
        assert service.stderr
        try:
            url = json.loads(service.stderr.readline())["url"]
            probe = last["HEALTHCHECK"].partition("CMD ")[2].replace(last["EXPOSE"], url.rpartition(":")[2])
            subprocess.run(json.loads(probe), env=env, check=True, timeout=120)
            use(url, token)
        finally:
            service.terminate()
            sys.stderr.write(service.stderr.read())
    assert service.returncode == 0, f"SIGTERM ended the service with status {service.returncode}"
    megabytes = sum(path.lstat().st_size for path in opt.rglob("*")) / 1e6
    print(f"The service image's steps work without torch, and install {megabytes:.0f} MB.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
