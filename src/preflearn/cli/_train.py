"""`preflearn train`, with a command per task."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import preflearn
from preflearn import io, metrics, tables
from preflearn._utils.errors import InputError
from preflearn.cli._arguments import Data, Given, Items, ModelOutput, Valid, check_output
from preflearn.cli._command import Group, command
from preflearn.cli._console import print_aligned, progress_bars, show_table, tell
from preflearn.cli._flags import Flags, flag_of, spelled

_SHARED = {
    "search": tables.Search,
    "features": tables.Features,
    "hyperparameters": tables.Hyperparameters,
    "cluster": tables.Cluster,
}
_HELP = """Learn a model from data files. preflearn train TASK --help shows a task's flags.

\b
Examples:
  preflearn train select hires.csv --target hired --group job -o model.plm
  preflearn train rank train.txt --metric ndcg@10 -o model.plm
  preflearn train pairs votes.csv --items wines.csv --id name -o model.plm
  preflearn train ordinal notes.csv --text note --order bad,good -o m.plm
"""


def tasks() -> Group:
    problems = {task: one for task, one in tables.problems_by_task().items() if not issubclass(one, tables.Rated)}
    summaries = {task: str(inspect.getdoc(problem)).splitlines()[0] for task, problem in problems.items()}
    return Group("train", _HELP, "Tasks", summaries, lambda task: _task_command(problems[task], problems))


def fit_and_save(model: tables.TableModel, data: list[Path], output: Path, **arguments: Any) -> None:
    check_output(output, "a model")
    with progress_bars():
        model.fit(data, **arguments)
    preflearn.save(model, output)
    tell(*model.training_.read_as)
    if (search := model.compared_kinds()) is not None:
        metric = metrics.full_name(model.metric or model.problem_.chosen_by())
        negated = ", negated" if metrics.named_metric(metric).sign < 0 else ""
        tell(f"Held-out {metrics.spoken(metric)}{negated}. Noise is the standard error of a lead.")
        print_aligned(search.with_columns(chosen=pl.when("chosen").then(pl.lit("yes"))), stderr=True)
    tell(*model.notes(), f"Saved {output}.")
    if (estimates := model.problem_.estimates(model.trained)) is not None:
        show_table(estimates)


def refuse_implied_kind(model: tables.TableModel, search: Given) -> None:
    """A setting of one kind of model would overrule --model auto without a word."""
    others = (model.hyperparameters or tables.Hyperparameters()).given().keys() - set(tables.KINDS["auto"])
    if search.get("model") == "auto" and others:
        raise InputError(f"`{min(others)}` is a setting of one kind of model, which `model='auto'` chooses. Drop one.")


def _train(
    problem: type[tables.Problem],
    data: Data,
    output: ModelOutput,
    *,
    options: Given,
    items: Items = None,
    search: Given,
    valid: Valid = None,
    features: Given,
    hyperparameters: Given,
    cluster: Given,
    reading: Given,
) -> None:
    model = tables.TableModel(
        problem(**options),
        features=tables.Features(**features) if features else None,
        reading=io.Reading(**reading) if reading else None,
        hyperparameters=tables.Hyperparameters(**hyperparameters) if hyperparameters else None,
        **search,
    )
    refuse_implied_kind(model, search)
    fit_and_save(model, data, output, items=items, valid=valid, cluster=tables.Cluster(**cluster))


def _task_command(problem: type[tables.Problem], problems: dict[str, type[tables.Problem]]) -> Any:
    kinds = f"One of {', '.join(problem.kinds)}. By default auto, which tries several and keeps the best."
    groups = {name: Flags(options, only=problem.takes, helps={"model": kinds}) for name, options in _SHARED.items()}
    reading = Flags(io.Reading, without=set(io.OF_SOME_TASKS) - set(problem.takes))
    help = spelled(str(inspect.getdoc(problem)))
    built = command(partial(_train, problem), problem.task, help, options=Flags(problem), reading=reading, **groups)
    built.params = [one for one in built.params if one.name not in {"items", "valid"} - set(problem.takes)]
    built.rare |= {"valid"}
    built.refuse_unknown = partial(_refuse_flag_of_another, problem.task, list(problems.values()))
    return built


def _refuse_flag_of_another(task: str, problems: list[type[tables.Problem]], flag: str) -> None:
    if any(flag_of(name) == flag for problem in problems for name in (*problem.types(), *problem.takes)):
        raise InputError(f"{flag} does not apply to the task {task}. Leave it out.")
