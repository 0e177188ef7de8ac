"""The package works when installed outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

import tracekit
from tests.support import ROOT

PACKAGED = ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "tracekit", "schemas")


def run(*command, cwd):
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONPATH" and not k.startswith("GIT_")}
    done = subprocess.run([*map(str, command)], cwd=cwd, env=inherited, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in found}


def as_wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # The wheel is built from the sdist.
    (wheel,) = (source / "dist").glob("agent_tracekit-*.whl")
    return wheel


def as_git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), (*author, "commit", "-m", "Snapshot")):
        run("git", *step, cwd=source)
    return f"git+{source.as_uri()}"


def environment(folder):
    """A new environment that borrows the installed dependencies, but not the editable checkout."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
    # Python reads no further .pth files in a folder that a .pth file names.
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return Path(paths["scripts"]), Path(paths["purelib"])


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_the_installed_package_runs_the_main_job(package, tmp_path):
    source, work = tmp_path / "source", tmp_path / "work"
    source.mkdir()
    for name in PACKAGED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    scripts, site = environment(tmp_path / "env")
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(scripts / "python", "-m", "pip", "install", *offline, package(source), cwd=tmp_path)

    assert files_under(source / "tracekit") <= files_under(site / "tracekit")
    assert files_under(source / "schemas") == files_under(site / "tracekit" / "schemas")
    assert (site / "tracekit" / "py.typed").exists()
    assert list(site.glob("agent_tracekit-*.dist-info/licenses/LICENSE"))

    source.rename(tmp_path / "moved")
    shutil.copytree(ROOT / "sample_traces" / "simulated", work / "logs")
    home = run(scripts / "python", "-c", "import tracekit; print(tracekit.__file__)", cwd=work)
    assert Path(home.strip()).is_relative_to(site)

    command = scripts / "tracekit"
    assert tracekit.__version__ in run(command, "--version", cwd=work)
    assert json.loads(run(command, "validate", "logs", "--json", cwd=work))["ok"]
    assert '"memory"' in run(command, "report", "logs", "-o", "report.html", cwd=work)
    assert "<svg" in (work / "report.html").read_text(encoding="utf-8")
