"""Runs an audit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from auditor.api.calls import AUDIT_CALLS, Call, is_path, shows_right_calls
from auditor.api.options import Choice, chosen
from auditor.card.base import Names
from auditor.card.read import REQUIRED, CardFile, Source
from auditor.card.schema import Card
from auditor.card.tree import Node
from auditor.environment import ignore_local_matplotlibrc, safe_child_processes
from auditor.errors import InputError
from auditor.policy.files import Policies
from auditor.policy.governed import read_governed
from auditor.study.preflight import check_card
from auditor.workers.base import Progress, Workers

if TYPE_CHECKING:
    from auditor.analysis.registry import Rule
    from auditor.api.result import Audit
    from auditor.init.complete import Completion
    from auditor.stats.metric import Metric

MOST_JOBS_BY_DEFAULT = 4  # more threads than this mostly wait for one another


@shows_right_calls(AUDIT_CALLS)
def audit(
    card: Any = None,
    *unnamed: Any,
    model: Any = None,
    train: Any = None,
    validation: Any = None,
    test: Any = None,
    monitoring: Any = None,
    target: str | None = None,
    positive: Any = None,
    sensitive: Any = None,
    favourable: str | None = None,
    exposure: str | None = None,
    predictions: Any = None,
    trust_model: bool = False,
    only: Choice = None,
    skip: Choice = None,
    jobs: int | None = None,
    policy: Policies | None = None,
    against: "Audit | Path | str | None" = None,
    workpapers: Path | str | None = None,
    scheduler: str | None = None,
    allow_urls: bool = False,
    metrics: "Sequence[Metric]" = (),
    checks: "Sequence[Rule]" = (),
    progress: Progress | None = None,
) -> "Audit":
    """Audit a model: `audit(model=m, test=(X, y), train=(X, y))`, or `audit("card.yaml")`.

    Without a card, or with one that lacks `model.name`, `task` or `columns.target`, the rest is guessed as
    `auditor init` guesses it. The guesses are printed, and `Audit.save_card` keeps them.

    Args:
        card: The path of a YAML card, or a dict with the same keys.
        unnamed: The model, and then the test set or its X and y, may go without names: `audit(m, X, y)`.
        model: A fitted model or a function, in place of the card's `model.path`.
        train: A DataFrame, a path, or a pair (X, y) of arrays, DataFrames, lists or a sparse matrix, in place of the
            card's `data.train`. So too `validation`, `test` and `monitoring`.
        target: The name of the column of outcomes, in place of the card's `columns.target`.
        positive: The outcome that the model looks for, in place of the card's `columns.positive`.
        sensitive: The names of the columns that hold protected attributes, or their values for each test case.
        favourable: The decision that a person wants, `positive` or `negative`, for impact ratios.
        exposure: The name of the column over which the outcome is a total, such as years insured.
        predictions: In place of a model, its output for each test case, or the name of that column. `test` may then
            be the outcomes alone.
        trust_model: Whether to load model files that can run code, such as pickles.
        only: The sections to run, as a list or as text with commas. By default, all.
        skip: The sections to leave out.
        jobs: How many analyses to run at once. It never changes a result.
        policy: The reviewers' policy, as a path or a dict; or a list, such as the rules and then this model's review.
        against: An earlier audit, for a chapter on what changed.
        workpapers: A folder for the real rows behind each finding.
        scheduler: The address of a Dask cluster.
        allow_urls: Whether the card may name its data by URL.
        metrics: Your own metrics, from `metric`.
        checks: Your own checks, from `check`.
        progress: A function that is given each step's title, the steps done and their total.

    Raises:
        InputError: The card, a table or the model cannot be used.

    Examples:
        >>> audit = auditor.audit("card.yaml", only=["design", "performance"])
        >>> verdict, table = audit.conclusion.status, audit.findings
        >>> saved = audit.save("version-2", formats=["html", "json"])
    """
    if jobs is not None and jobs < 1:
        raise InputError("jobs: give 1 or more.")
    given = {"train": train, "validation": validation, "test": test, "monitoring": monitoring}
    stated = {
        "columns.target": target,
        "columns.positive": positive,
        "columns.sensitive": sensitive,
        "columns.exposure": exposure,
        "decision.favourable": favourable,
    }
    call = Call.of(card, unnamed, model, given, predictions, stated)
    source, model, tables = _stated(call)
    completion = None
    if call.has_arrays or not all(map(source.has, REQUIRED)):
        completion = _completed(call, source, model, tables, trust_model, allow_urls)
        source, model, tables = completion.source, completion.model, completion.tables
    card_file = read_governed(source, policy)
    check_card(card_file, tables, model is not None, _known_names(card_file, metrics, checks), allow_urls)

    ignore_local_matplotlibrc()

    # These are slow to import, and a mistyped card should not wait for them.
    from auditor import pipeline
    from auditor.api.result import Audit, record_of
    from auditor.compare.changes import with_changes
    from auditor.compare.conditions import check_comparable
    from auditor.policy.review import reviewed, with_standing
    from auditor.record.key_use import unused_keys
    from auditor.report.conclusion import conclude
    from auditor.sections.refit.cross_fitting import cross_fit
    from auditor.study.facts import blank_record
    from auditor.study.loading import load_study
    from auditor.workpapers import check_workpapers, write_workpapers

    sections = _sections(only, skip)
    if workpapers is not None:
        check_workpapers(Path(workpapers), _check_codes())
    earlier = None if against is None else record_of(against)
    jobs = jobs or min(os.cpu_count() or 1, MOST_JOBS_BY_DEFAULT)
    with safe_child_processes(), _workers(jobs, scheduler, progress) as workers:
        study = load_study(
            card_file,
            workers,
            model_object=model,
            tables=tables,
            trust=trust_model,
            metrics=metrics,
            cross_fit=cross_fit,
        )
        if earlier:
            check_comparable(earlier, blank_record(study, sections))  # before the long part
        result = pipeline.run(study, sections, checks)
        if workpapers is not None:
            write_workpapers(Path(workpapers), result.workpapers)
    made = result.record.provenance.model_copy(update={"guessed": completion.doubtful if completion else []})
    record = reviewed(result.record.replace(provenance=made), card_file)
    record = record.replace(conclusion=conclude(record), unused_keys=unused_keys(card_file.card, record))
    return Audit(with_standing(with_changes(record, earlier) if earlier else record), completion)


def _stated(call: Call) -> tuple[Source, Any, dict[str, Any]]:
    """Return the card with the arguments that are its keys or name files, and the model and sets that are objects."""
    is_absent = call.card is None or (call.card == {} and bool(call.sets))
    source = Source("the card", Path.cwd(), Node({}), []) if is_absent else Source.read(call.card, Card, "card")
    given = {f"data.{role}": each for role, each in call.sets.items()}
    paths = {key: str(Path(each).absolute()) for key, each in given.items() if is_path(each)}
    is_file = is_path(call.model) and (call.has_arrays or not all(map(source.has, REQUIRED)))
    paths |= {"model.path": os.fspath(call.model)} if is_file else {}
    tables = {role: each for role, each in call.sets.items() if not is_path(each)}
    return source.with_values(call.stated | paths), None if is_file else call.model, tables


def _completed(
    call: Call, source: Source, model: Any, tables: Mapping[str, Any], trust: bool, allow_urls: bool
) -> "Completion":
    from auditor.init.complete import complete
    from auditor.init.draft import Unsettled

    try:
        completion = complete(source, model, tables, call.predictions, call.groups, trust=trust, allow_urls=allow_urls)
    except Unsettled as error:
        raise InputError(f"{error.doubt} Settle it like this:\n{call.settling(error.key, error.choices)}") from None
    if summary := completion.summary():
        print(summary)
    return completion


def _sections(only: Choice, skip: Choice) -> list[str]:
    from auditor.record.record import SECTIONS

    skipped = chosen(skip, SECTIONS, "skip")
    if sections := [name for name in chosen(only, SECTIONS, "only", SECTIONS) if name not in skipped]:
        return sections
    raise InputError("No section is left to run. Name one under `only`, or fewer under `skip`.")


def _workers(jobs: int, scheduler: str | None, progress: Progress | None) -> Workers:
    from auditor.inputs.models import Model
    from auditor.inputs.table import SourceTable
    from auditor.workers.cluster import ClusterWorkers
    from auditor.workers.local import LocalWorkers

    return (
        ClusterWorkers(scheduler, (Model, SourceTable), jobs, progress) if scheduler else LocalWorkers(jobs, progress)
    )


def _known_names(card_file: CardFile, metrics: "Sequence[Metric]", checks: "Sequence[Rule]") -> dict[Names, list[str]]:
    """Return what the card may name, the caller's own metrics and checks included."""
    known = {}
    if checks or card_file.references(Names.CHECK):
        known[Names.CHECK] = [*_check_codes(), *(rule.code for rule in checks)]
    if metrics or card_file.references(Names.METRIC):
        from auditor.tasks.metric_names import METRIC_NAMES

        known[Names.METRIC] = [*dict.fromkeys(METRIC_NAMES[card_file.card.task]), *(each.name for each in metrics)]
    for kind, names in known.items():
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"There is a {kind.value} called '{taken}' already. Give yours another name.")
    return known


def _check_codes() -> list[str]:
    from auditor.sections.catalogue import CHECKS  # slow to import, and few cards name a check

    return [rule.code for rule in CHECKS]
