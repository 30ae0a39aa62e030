"""The manifests, as Kustomize renders them. No cluster runs them; test_celery.py runs their commands."""

import copy
import re

import kubernetes_validate
import pytest
from cloudcoil.models.keda import v1alpha1 as keda

from booteval_workers.broker import messages
from booteval_workers.runtime.settings import Settings
from booteval_workers.store.connection import PREFIX
from manifests import ROOT, rendered

OVERLAYS = ("with-redis", "external-redis")


def validate(resource):
    if resource["apiVersion"].startswith("keda.sh/"):
        # These models are generated from KEDA's own definitions, and drop a field that they do not know.
        parsed = getattr(keda, resource["kind"]).model_validate(resource)
        assert parsed.model_dump(by_alias=True, exclude_unset=True, mode="json") == resource
    else:
        kubernetes_validate.validate(resource, "1.32", strict=True)


def pods(overlay):
    return [
        each["spec"]["template"]["spec"]
        for each in rendered(overlay).values()
        if "template" in each.get("spec", {})
    ]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_resource_fits_its_schema(overlay):
    assert {"Deployment", "Service", "ScaledObject"} <= {kind for kind, _ in rendered(overlay)}
    for resource in rendered(overlay).values():
        validate(resource)


@pytest.mark.parametrize("kind", ["Deployment", "ScaledObject"])
def test_a_misspelt_field_does_not(kind):
    resource = copy.deepcopy(rendered("with-redis")[kind, "booteval-worker"])
    resource["spec"]["replica"] = 2
    with pytest.raises((AssertionError, kubernetes_validate.ValidationError)):
        validate(resource)


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_pods_are_probed_and_confined_and_hold_no_secret(overlay):
    assert "Secret" not in {kind for kind, _ in rendered(overlay)}
    for pod in pods(overlay):
        assert pod["securityContext"]["runAsNonRoot"]
        assert all({"livenessProbe", "readinessProbe"} <= each.keys() for each in pod["containers"])
        for container in pod["containers"]:
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }
            assert ":" in container["image"]


def test_keda_reads_the_queues_of_the_redis_that_the_workers_use():
    resources = rendered("with-redis")
    scaling = resources["ScaledObject", "booteval-worker"]["spec"]
    assert "replicas" not in resources["Deployment", scaling["scaleTargetRef"]["name"]]["spec"]
    lists = {trigger["metadata"]["listName"] for trigger in scaling["triggers"]}
    assert lists == {PREFIX + messages.queue_name(queue) for queue in messages.QUEUES}
    service = resources["Service", "booteval-redis"]
    address = "{name}.{namespace}.svc:".format(**service["metadata"]) + str(
        service["spec"]["ports"][0]["port"]
    )
    for trigger in scaling["triggers"]:
        assert trigger["metadata"]["address"] == address
        assert ("TriggerAuthentication", trigger["authenticationRef"]["name"]) in resources


def test_the_manifests_name_real_settings_and_the_images_user():
    text = "".join(file.read_text() for file in (ROOT / "deploy").rglob("*.yaml"))
    assert {name.lower() for name in re.findall(r"BOOTEVAL_(\w+)", text)} <= Settings.model_fields.keys()
    image = (ROOT / "Dockerfile").read_text()
    for pod in pods("external-redis"):
        assert f"USER {pod['securityContext']['runAsUser']}\n" in image
        assert {mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]} == {
            "/home/booteval",
            "/tmp",
        }
