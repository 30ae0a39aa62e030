"""The Kubernetes manifests, rendered by a real Kustomize."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import yaml

from harness import environment

ROOT = Path(__file__).parents[1]
PATH = {"PATH": f"{Path(sys.executable).parent}:{environment()['PATH']}"}


@cache
def rendered(overlay):
    """By kind and name."""
    command = ["kustomize", "build", ROOT / "deploy" / "kubernetes" / overlay]
    text = subprocess.check_output(command, env=environment(PATH))
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def container(deployment):
    return rendered("external-redis")["Deployment", deployment]["spec"]["template"]["spec"]["containers"][0]
