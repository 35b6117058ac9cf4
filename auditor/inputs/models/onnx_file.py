"""Adapter for ONNX models, whose input is one matrix or one tensor per column."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from auditor.errors import InputError, ModelError
from auditor.inputs.files import file_digest
from auditor.inputs.models.feature_types import NUMBER, TEXT, FeatureType, levels_of
from auditor.inputs.models.model import Model, Output, are_probabilities, require
from auditor.inputs.values import as_labels, label_of

TYPES = {"float": np.float32, "double": np.float64, "string": object}  # the others have their NumPy names
LEARNERS = ("Classifier", "Regressor", "TreeEnsemble")
LOOKUPS = ("ArrayFeatureExtractor", "Gather")  # operators that turn the index of a class into its label
ERRORS_ONLY = 4


class Port(NamedTuple):
    """An input or an output of the graph."""

    name: str
    type: str
    shape: list[Any]


class OnnxSession:
    """An inference session that can be pickled, with its weights, to be sent to a cluster."""

    def __init__(self, source: Path | bytes) -> None:
        runtime = require("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # trees are summed in an order that depends on the number of threads
        options.log_severity_level = ERRORS_ONLY
        self._source = source
        self._session = runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
        self.inputs = [Port(each.name, each.type, each.shape) for each in self._session.get_inputs()]
        self.outputs = [Port(each.name, each.type, each.shape) for each in self._session.get_outputs()]
        self.widths = [port.shape[1] if len(port.shape) == 2 else 1 for port in self.inputs]
        self.knows_widths = all(isinstance(width, int) for width in self.widths)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        source = self._source
        return OnnxSession, (source if isinstance(source, bytes) else require("onnx").load(source).SerializeToString(),)

    def run(self, output: str, frame: pd.DataFrame) -> Any:
        """Return one output for all rows. A mapping from class to probability becomes a DataFrame."""
        one_at_a_time = self.inputs[0].shape[:1] == [1]
        batches = [frame.iloc[[row]] for row in range(len(frame))] if one_at_a_time else [frame]
        parts = [self._session.run([output], self._feed(batch))[0] for batch in batches]
        if isinstance(parts[0], list):
            return pd.DataFrame([row for part in parts for row in part]).rename(columns=label_of)
        return np.concatenate(parts)

    def _feed(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        ends = np.cumsum(self.widths if self.knows_widths else frame.shape[1:])
        spans = zip(self.inputs, [0, *ends], ends, strict=False)
        return {port.name: _tensor(frame.iloc[:, start:end], port) for port, start, end in spans}


class OnnxClassifier:
    """Reads a graph that has both labels and scores.

    Converters call the scores "probabilities" even if they are margins, and any step may follow the learner.
    So the kind of output is inferred from the values.
    """

    def __init__(self, session: OnnxSession, labels: str, scores: str, classes: list[str]) -> None:
        self._session, self._labels, self._scores, self._classes = session, labels, scores, classes
        self._output: Output = "probability"

    def infer_output(self, frame: pd.DataFrame) -> Output:
        scores = self._raw_scores(frame)
        if scores.shape[1:] != (len(self._classes),) or not are_probabilities(scores):
            self._output = "score" if len(self._classes) == 2 else "label"
        return self._output

    def labels(self, frame: pd.DataFrame) -> np.ndarray:
        return self._session.run(self._labels, frame).ravel()

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        if self._output == "label":
            return self.labels(frame)
        scores = self._raw_scores(frame)
        if self._output == "probability":
            return scores
        # Converters disagree on a margin's sign, but not on the label.
        is_second = as_labels(pd.Series(self.labels(frame))) == self._classes[1]
        return np.abs(scores[:, -1]) * np.where(is_second, 1, -1)

    def _raw_scores(self, frame: pd.DataFrame) -> np.ndarray:
        scores = self._session.run(self._scores, frame)
        return scores[self._classes].to_numpy() if isinstance(scores, pd.DataFrame) else scores.reshape(len(frame), -1)


def load(path: Path) -> Model:
    session = OnnxSession(path)
    graph = require("onnx").load(path, load_external_data=False).graph
    inputs, widths, known = session.inputs, session.widths, session.knows_widths
    if any(not port.type.startswith("tensor") or len(port.shape) > 2 for port in inputs):
        raise InputError(f"{path.name} takes something other than rows of a table. Wrap it as module:function.")
    if not known and len(inputs) > 1:
        raise InputError(f"{path.name} does not say how many columns each input has. Export it with fixed widths.")
    scores = next((port.name for port in session.outputs if "float" in port.type or "double" in port.type), None)
    labels = next((port.name for port in session.outputs if port.type.startswith(("tensor(int", "tensor(str"))), None)
    chosen = scores or session.outputs[0].name
    classes = _classes(graph, labels or chosen)
    learners = sorted({node.op_type for node in graph.node if node.op_type.endswith(LEARNERS)})
    regresses = len(session.outputs) == 1 and not classes and any(name.endswith("Regressor") for name in learners)
    kinds = [_kind(port, graph) for port, width in zip(inputs, widths, strict=True) if known for _ in range(width)]
    weights = [path.parent / name for name in sorted(set(_weight_files(graph)))]

    def call(frame: pd.DataFrame) -> Any:
        values = session.run(chosen, frame)
        return values[classes] if classes and isinstance(values, pd.DataFrame) else values

    model = Model(
        session,
        call,
        "label" if scores is None else "number" if regresses else "unknown",
        algorithm=f"ONNX {' and '.join(learners) or 'graph'}",
        library="onnxruntime",
        features=[port.name for port in inputs] if len(inputs) > 1 and set(widths) == {1} else None,
        width=sum(widths) if known else None,
        classes=classes,
        kinds=dict(enumerate(kinds)),
        digest=file_digest(path.parent, [path, *weights]) if weights else file_digest(path),
    )
    if labels and scores and classes:
        reader = OnnxClassifier(session, labels, scores, classes)
        model.call, model.output = reader, "probability"
        model.decide, model.infer_output = reader.labels, reader.infer_output
    return model


def _attributes(node: Any) -> dict[str, Any]:
    return {part.name: require("onnx").helper.get_attribute_value(part) for part in node.attribute}


def _classes(graph: Any, output: str) -> list[str] | None:
    """Return the labels of the last step that gives any. A learner within an ensemble or a calibrator has others."""
    producers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    while (node := producers.get(output)) is not None and node.input and node.op_type != "ArgMax":
        if listed := [values for name, values in _attributes(node).items() if name.startswith("classlabels_")]:
            return [label_of(label) for values in listed for label in values]
        output = node.input[0]
        if node.op_type in LOOKUPS and output in constants:
            values = require("onnx").numpy_helper.to_array(constants[output])
            return [label_of(label) for label in values] if values.ndim == 1 and values.dtype.kind != "f" else None
    return None


def _weight_files(part: Any) -> Iterator[str]:
    """Yield the files beside the model that hold its tensors, wherever in the graph those are."""
    for field, value in part.ListFields():
        if field.name == "external_data":
            yield from (entry.value for entry in value if entry.key == "location")
        elif field.message_type is not None:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _weight_files(child)


def _kind(port: Port, graph: Any) -> FeatureType:
    if port.type != "tensor(string)":
        return NUMBER
    for node in graph.node:
        if port.name in node.input and (levels := _attributes(node).get("cats_strings")):
            return levels_of([level.decode() for level in levels])
    return TEXT


def _tensor(columns: pd.DataFrame, port: Port) -> np.ndarray:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(TYPES.get(name, name))
    if dtype.kind in "biu" and not (columns.to_numpy(float) % 1 == 0).all():
        raise ModelError(f"The model takes only whole numbers for '{port.name}', and no blanks.")
    values = (columns.fillna("") if name == "string" else columns).to_numpy(dtype)
    return values if len(port.shape) == 2 else values[:, 0]
