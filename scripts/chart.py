"""Writes the Helm chart's templates, all but the Deployments, from the kustomize files."""

import re
from pathlib import Path

import yaml

from kubedefer import manifests
from kubedefer.api import names

FOLDER = Path(__file__).resolve().parent.parent / "charts/kubedefer/templates/generated"

_HEADER = "{{- /* Generated from manifests/ by `make manifests`. */}}\n"
_INJECT = "cert-manager.io/inject-ca-from"
_NOT_GENERATED = ("Namespace", "Deployment", "PodDisruptionBudget")


def files():
    base = [each for each in manifests.load() if each["kind"] not in _NOT_GENERATED]
    crds = [each for each in base if each["kind"] == "CustomResourceDefinition"]
    rest = [each for each in base if each not in crds]
    # The CRDs are templates and not in crds/, which Helm never upgrades.
    for kept in (*crds, *(each for each in rest if each["metadata"].get("finalizers"))):
        kept["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
    for each in rest:
        if "webhooks" in each:
            each["metadata"].setdefault("annotations", {})[_INJECT] = f"{names.NAMESPACE}/kubedefer-serving"
    certificates = (manifests.BASE.parent / "cert-manager/certificates.yaml").read_text()
    texts = {
        "crds.yaml": _dump(crds),
        "base.yaml": re.sub(
            rf"(?m)^ +{_INJECT}: .*\n", lambda line: _if("certManager", line[0]), _dump(rest)
        ),
        "cert-manager.yaml": _if("certManager", _dump(yaml.safe_load_all(certificates))),
        "monitoring.yaml": _if("monitoring", _dump(_monitoring())),
    }
    return {name: _HEADER + text for name, text in texts.items()}


def _monitoring():
    folder = manifests.BASE.parent / "monitoring"
    kustomization = yaml.safe_load((folder / "kustomization.yaml").read_text())
    for name in kustomization["resources"]:
        yield from yaml.safe_load_all((folder / name).read_text())
    for each in kustomization["configMapGenerator"]:
        metadata = {"name": each["name"], "namespace": each["namespace"], "labels": each["options"]["labels"]}
        data = {name: (folder / name).read_text() for name in each["files"]}
        yield {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(objects):
    return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=110).replace("{{", "{{`{{`}}")


def _if(value, text):
    return f"{{{{- if .Values.{value}.enabled }}}}\n{text}{{{{- end }}}}\n"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in files().items():
        (FOLDER / name).write_text(text)
