import json
import pickle
import shlex
import tomllib
from functools import partial
from importlib import metadata
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
import xgboost
import yaml
from sklearn.linear_model import LogisticRegression

from auditor.inputs.models import saved_versions as module
from auditor.inputs.models.saved_versions import LOWEST, saved_versions
from tests.command import auditor
from tests.studies import card

ROOT = Path(__file__).resolve().parents[3]
DUMPS = {
    **{
        f"protocol {n}": lambda model, path, n=n: path.write_bytes(pickle.dumps(model, protocol=n))
        for n in (0, 2, 4, 5)
    },
    **{f"joblib {kind}": partial(joblib.dump, compress=kind) for kind in (0, "zlib", "gzip", "bz2", "xz", "lzma")},
    "skops": skops.io.dump,
}


@pytest.fixture
def saved(cases, numeric, monkeypatch):
    """Saves a model as the given version of scikit-learn would, perhaps without something that this one needs."""

    def saved(path, version, dump=joblib.dump, lacks=None):
        model = LogisticRegression().fit(numeric, cases["event"])
        vars(model).pop(lacks, None)
        with monkeypatch.context() as patch:
            patch.setattr("sklearn.base.__version__", version)
            dump(model, path)
        return path

    return saved


@pytest.fixture
def refusal(cases, tmp_path):
    def refusal(model):
        cases.to_csv(tmp_path / "test.csv", index=False)
        keys = card(columns={"target": "event"}, data={"test": "test.csv"}, model={"name": "Old", "path": model})
        (tmp_path / "card.yaml").write_text(yaml.safe_dump(keys))
        run = auditor("run", tmp_path / "card.yaml", "--trust-model", "--format", "json", "-o", tmp_path / "the audit")
        assert run.status == 2
        return run.err

    return refusal


@pytest.mark.parametrize("dump", DUMPS)
def test_the_version_is_read_from_any_kind_of_file(saved, tmp_path, dump):
    found = saved_versions(saved(tmp_path / "model", "1.5.0rc1", DUMPS[dump]))
    assert found["scikit-learn"] == "1.5.0rc1"
    assert dump == "skops" or found["numpy"] == np.__version__[0]


def test_the_version_of_a_pickled_booster(cases, numeric, tmp_path):
    joblib.dump(xgboost.XGBClassifier(n_estimators=1).fit(numeric, cases["event"]), tmp_path / "model")
    assert saved_versions(tmp_path / "model")["xgboost"] == xgboost.__version__


def test_a_model_that_cannot_be_scored_gets_the_command_that_can(saved, refusal, tmp_path):
    saved(tmp_path / "m.joblib", "1.5.1", lacks="intercept_")
    message = refusal("m.joblib")
    words = shlex.split(message.splitlines()[-1])
    assert "The model raised AttributeError" in message and "m.joblib was saved with scikit-learn 1.5.1" in message
    assert words[:2] == ["uv", "run"] and {"scikit-learn==1.5.1", "pandas==2.*", str(ROOT)} <= set(words)
    assert words[words.index("auditor") :][:2] == ["auditor", "run"] and words[-1] == str(tmp_path / "the audit")


def test_an_mlflow_model_that_cannot_be_loaded_gets_only_known_requirements(refusal, tmp_path):
    (folder := tmp_path / "logged").mkdir()
    (folder / "MLmodel").write_text("flavors: {sklearn: {pickled_model: model.pkl}}")
    (folder / "model.pkl").write_bytes(b"csklearn.gone\nEstimator\n.")
    pins = ["mlflow==2.9.2", "scikit_learn==1.5.1", "numpy==1.24.4", "lightgbm==4.1.0 ; python_version > '3'"]
    (folder / "requirements.txt").write_text("\n".join([*pins, "--pre", "unknown==1.0", "scipy==1.13.0 --pre"]))
    words = shlex.split(refusal("logged").splitlines()[-1])
    assert [word for word in words if "==" in word][:3] == ["scikit-learn==1.5.1", "numpy==1.26.*", "lightgbm==4.1.0"]
    assert "pyarrow<26" in words and not any(word.startswith(("unknown", "scipy", "mlflow", "--pre")) for word in words)


@pytest.mark.parametrize(("version", "advice"), [("1.2.2", True), (metadata.version("scikit-learn"), False)])
def test_no_command_is_offered_where_none_would_help(saved, refusal, tmp_path, version, advice):
    saved(tmp_path / "m.joblib", version, lacks="intercept_")
    message = refusal("m.joblib")
    assert "uv run" not in message and ("store its predictions" in message) == advice


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "ssh://host/a", "vcs_info": {"vcs": "git", "commit_id": "f00"}}, "auditor @ git+ssh://host/a@f00"),
        ({"url": ROOT.as_uri(), "dir_info": {}}, str(ROOT)),
        ({"url": (ROOT / "removed.whl").as_uri()}, "./FOLDER-OR-WHEEL-OF-AUDITOR"),
        ({}, "./FOLDER-OR-WHEEL-OF-AUDITOR"),
    ],
)
def test_an_installed_auditor_names_its_own_source(tmp_path, monkeypatch, origin, source):
    (about := tmp_path / "auditor-1.dist-info").mkdir()
    (about / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(module, "__file__", str(tmp_path / "auditor/inputs/models/saved_versions.py"))
    assert module._own_source() == source


def test_the_lowest_versions_are_the_declared_ones_and_the_tested_ones():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    tested = (ROOT / ".ci/lowest.txt").read_text().split()
    for name, version in LOWEST.items():
        assert f"{name}>={version.removesuffix('.0')}" in declared
        assert any(pin.startswith(f"{name}=={version.removesuffix('.0')}.") for pin in tested)


def test_a_pyarrow_that_refuses_this_numpy_gets_its_remedy(refusal, monkeypatch):
    def refuse(*_, **__):
        raise ImportError("pyarrow requires NumPy 2.0 or newer, found 1.26.4")

    monkeypatch.setattr("auditor.audit", refuse)
    assert 'pip install "pyarrow<26"' in refusal("m.joblib")
