"""The files in deploy/ pass their linters, and the commands in them run."""

import csv
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from serving import client_of, serving_process
from traffic import GATE, write_road

ROOT = Path(__file__).parents[1]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
PROGRAM = "/opt/lookonce/bin/lookonce"
SERVER, CAMERA = "lookonce-server.service", "lookonce-camera@.service"
# The last of an option holds, so no test listens beyond this machine.
ON_LOOPBACK = "--host", "127.0.0.1", "--port", "0"


def docker_command(stage, instruction="ENTRYPOINT"):
    """The words of one of a stage's instructions, which must be in JSON: a shell hides SIGTERM."""
    text = DOCKERFILE.replace("\\\n", " ").partition(f" AS {stage}\n")[2]
    return json.loads(re.search(rf"^{instruction} .*?(\[.*)", text, re.MULTILINE)[1])


def unit_command(unit, settings, **changed):
    """`ExecStart`, with ${NAME} as one word and $NAME as several, as systemd expands them."""
    lines = shlex.split((DEPLOY / settings).read_text(), comments=True)
    values = dict(line.split("=", 1) for line in lines) | changed
    text = (DEPLOY / unit).read_text().replace("\\\n", " ")
    program, *words = re.search(r"^ExecStart=(.*)", text, re.MULTILINE)[1].split()
    assert program == PROGRAM
    expanded = []
    for word in words:
        value = values[word.strip("${}")] if word.startswith("$") else word
        expanded += [value] if word.startswith("${") else value.split()
    return expanded


@pytest.mark.skipif(not shutil.which("trivy"), reason="trivy is not on PATH")
def test_trivy_finds_no_fault_in_the_dockerfile(tmp_path):
    offline = "--skip-check-update", "--skip-version-check", "--disable-telemetry"
    command = "trivy", "config", *offline, "--exit-code", "1", "--cache-dir", tmp_path, DEPLOY
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "Dockerfile" in result.stdout, result.stdout + result.stderr


def test_the_dockerfile_builds_from_what_it_is_sent():
    copied = " ".join(re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.MULTILINE)).split()
    sent = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert copied == sent == ["pyproject.toml", project["readme"], *project["license-files"], "src"]
    extras = re.search(r"\.\[(.*)\]", DOCKERFILE)[1].split(",")
    assert set(extras) <= set(project["optional-dependencies"])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not on PATH")
@pytest.mark.parametrize("unit", [SERVER, CAMERA])
def test_systemd_finds_no_fault_in_a_unit(unit, tmp_path):
    path = tmp_path / unit.replace("@", "@gate")
    path.write_text((DEPLOY / unit).read_text().replace(PROGRAM, sys.executable))
    verified = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert verified.returncode == 0 and path.name not in verified.stderr, verified.stderr
    exposure = ["systemd-analyze", "security", "--offline=true", "--threshold=25", path]
    assert subprocess.run(exposure, capture_output=True).returncode == 0


@pytest.mark.parametrize("kind", ["docker", "systemd"])
def test_the_server_needs_its_key_and_stops_cleanly(kind, cli, monkeypatch):
    docker = docker_command("server")[1:]
    arguments = docker if kind == "docker" else unit_command(SERVER, "server.env")
    assert "0.0.0.0" in arguments
    monkeypatch.setenv("LOOKONCE_API_KEY", "")  # as in server.env
    unkeyed = cli(*arguments, "--port", "0")
    assert (unkeyed.returncode, "LOOKONCE_API_KEY" in unkeyed.stderr) == (2, True)
    monkeypatch.setenv("LOOKONCE_API_KEY", "sesame")
    command = sys.executable, "-m", "lookonce", *arguments, *ON_LOOPBACK
    with serving_process(*command) as (process, address):
        assert client_of(address).get("/v1/model").status_code == 401
        check = docker_command("server", "HEALTHCHECK")[-1]
        exec(check.replace("8000", address.rpartition(":")[2]))
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 143


@pytest.mark.parametrize("kind", ["docker", "systemd"])
def test_the_camera_writes_its_events(kind, cli, tmp_path):
    model, clip = write_road(tmp_path)
    options = "--every", "0.2"
    arguments = [*docker_command("camera")[1:], clip, "--line", GATE, *options]
    if kind == "systemd":
        arguments = unit_command(CAMERA, "camera.env", ADDRESS=str(clip), LINE=GATE)
        arguments[arguments.index("car,person")] = "red,blue"
    result = cli(*arguments, "--model", model, "--threads", "1", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    with (tmp_path / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        assert sorted(row["direction"] for row in csv.DictReader(file)) == ["backward", "forward"]
