"""ONNX models, with one matrix for an input or one input a column."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from auditor.errors import InputError, ModelError
from auditor.inputs.models.extras import require
from auditor.inputs.models.kinds import NUMBER, TEXT, Kind, levels_of
from auditor.inputs.models.model import Model, Output
from auditor.inputs.values import as_labels, label_of

TYPES = {"float": np.float32, "double": np.float64, "string": object}  # the others have their NumPy names
LEARNERS = ("Classifier", "Regressor", "TreeEnsemble")
SQUASHING = {"Sigmoid", "Softmax", "Exp"}
ERRORS_ONLY = 4
Graph = list[tuple[Any, dict[str, Any]]]  # each node, with its attributes


def load(path: Path) -> Model:
    runtime, onnx = require("onnxruntime"), require("onnx")
    nodes = onnx.load(path, load_external_data=False).graph.node
    graph = [(node, {part.name: onnx.helper.get_attribute_value(part) for part in node.attribute}) for node in nodes]
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # trees are summed in an order that depends on the number of threads
    options.log_severity_level = ERRORS_ONLY
    session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    inputs = session.get_inputs()
    if any(not given.type.startswith("tensor") or len(given.shape) > 2 for given in inputs):
        raise InputError(f"{path.name} takes something other than rows of a table. Wrap it as module:function.")
    widths = [given.shape[1] if len(given.shape) == 2 else 1 for given in inputs]
    known = all(isinstance(width, int) for width in widths)
    if not known and len(inputs) > 1:
        raise InputError(f"{path.name} does not say how many columns each input has. Export it with fixed widths.")
    classes = _classes(graph)
    output, chosen = _output(graph, session.get_outputs(), classes)
    one_at_a_time = inputs[0].shape[:1] == [1]

    def run(frame: pd.DataFrame) -> np.ndarray:
        ends = np.cumsum(widths if known else frame.shape[1:])
        feed = {
            given.name: _tensor(frame.iloc[:, start:end], given)
            for given, start, end in zip(inputs, [0, *ends], ends, strict=False)
        }
        values, labels = session.run([chosen, session.get_outputs()[0].name], feed)
        if isinstance(values, list):  # a mapping from class to probability for each row
            values = pd.DataFrame(values).rename(columns=label_of)[classes].to_numpy()
        if output == "score" and classes:  # converters disagree on a margin's sign, but not on the label
            return np.abs(values[:, -1]) * np.where(as_labels(pd.Series(labels.ravel())) == classes[1], 1, -1)
        return values

    def call(frame: pd.DataFrame) -> np.ndarray:
        return np.concatenate([run(frame.iloc[[row]]) for row in range(len(frame))]) if one_at_a_time else run(frame)

    kinds = [_kind(given, graph) for given, width in zip(inputs, widths, strict=True) if known for _ in range(width)]
    learners = sorted({node.op_type for node, _ in graph if node.op_type.endswith(LEARNERS)})
    return Model(
        session,
        call,
        output,
        algorithm=f"ONNX {' and '.join(learners) or 'graph'}",
        features=[given.name for given in inputs] if len(inputs) > 1 and set(widths) == {1} else None,
        width=sum(widths) if known else None,
        classes=classes,
        kinds=dict(enumerate(kinds)),
    )


def _classes(graph: Graph) -> list[str] | None:
    """The labels of the last node that lists any: ZipMap, or the classifier."""
    for _, attributes in reversed(graph):
        for name, labels in attributes.items():
            if name.startswith("classlabels_") and labels:
                return [label_of(label) for label in labels]
    return None


def _output(graph: Graph, outputs: list[Any], classes: list[str] | None) -> tuple[Output, str]:
    operators = {node.op_type for node, _ in graph}
    scores = next((given.name for given in outputs if "float" in given.type or "double" in given.type), None)
    if scores is None:
        return "label", outputs[0].name
    if classes is None:
        regresses = len(outputs) == 1 and any(name.endswith("Regressor") for name in operators)
        return "number" if regresses else "unknown", scores
    # Converters call this output "probabilities" even where it is the distance from a margin.
    margins = not operators & SQUASHING and any(
        (node.op_type == "LinearClassifier" and attributes.get("post_transform", b"NONE") == b"NONE")
        or (node.op_type == "SVMClassifier" and not attributes.get("prob_a"))
        for node, attributes in graph
    )
    if not margins:
        return "probability", scores
    return ("score", scores) if len(classes) == 2 else ("label", outputs[0].name)


def _kind(given: Any, graph: Graph) -> Kind:
    if given.type != "tensor(string)":
        return NUMBER
    for node, attributes in graph:
        if given.name in node.input and (levels := attributes.get("cats_strings")):
            return levels_of([level.decode() for level in levels])
    return TEXT


def _tensor(columns: pd.DataFrame, given: Any) -> np.ndarray:
    name = given.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(TYPES.get(name, name))
    if dtype.kind in "biu" and not (columns.to_numpy(float) % 1 == 0).all():
        raise ModelError(f"The model takes only whole numbers for '{given.name}', and no blanks.")
    values = (columns.fillna("") if name == "string" else columns).to_numpy(dtype)
    return values if len(given.shape) == 2 else values[:, 0]
