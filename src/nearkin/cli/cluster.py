"""`nearkin cluster`."""

from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from nearkin.cli.apply import each_block
from nearkin.cli.shared.models import SavedModel, encoder_for
from nearkin.cli.shared.notes import note
from nearkin.cli.shared.options import Roles, Source
from nearkin.persistence.model_file import save
from nearkin.runtime.progress import show_progress
from nearkin.search.table_model import telling_column
from nearkin.similarity.clustering import SimilarityClustering
from nearkin.similarity.clusters.description import descriptions
from nearkin.similarity.clusters.ensemble import stability_text
from nearkin.similarity.clusters.outcomes import outcome_texts, outcomes
from nearkin.similarity.mklm import MKLM
from nearkin.tables.encode.encoder import TableEncoder, id_columns, table_model
from nearkin.tables.frames import beside
from nearkin.tables.names import find_columns, listed
from nearkin.tables.read.table import read_table
from nearkin.tables.write import write_csv

_MOST_TOLD = 20
_HARDLY = 0.05


def assign(path: Path, source: Source, roles: Roles, output: Path | None) -> None:
    model = SavedModel(path, roles.text_model)
    model.require(isinstance(model.last, SimilarityClustering), "assign clusters")
    each_block(
        model, source, roles.ids, output, lambda X: _table(*model.last._labels_and_strengths(X))
    )


def run(
    source: Source,
    roles: Roles,
    clusters: int | None,
    views: list[str] | None,
    mix: bool,
    levels: bool,
    profile: list[str],
    output: Path | None,
    model_file: Path | None,
    report: Path | None,
) -> None:
    frame = read_table(source.file, **source.options)
    profile = find_columns(profile, frame.columns)
    values = outcomes(frame[profile])
    encoder = encoder_for(replace(roles, drop=[*(roles.drop or ()), *profile]))
    parsed = encoder.fit_parse(frame)
    groups = _views(views, encoder) if views else {}
    graph = MKLM(views=list(groups.values()) or None) if views or mix else None
    with show_progress():
        model = SimilarityClustering(clusters or "auto", graph).fit(parsed.features())
    known = id_columns(frame, encoder)
    names = frame.index if (own := telling_column(known)) is None else pd.Index(own)
    described = descriptions(parsed, model.labels_, pd.RangeIndex(len(frame)))
    profiled = outcome_texts(values, model.labels_)
    summary = _summary(model, clusters is None)
    note(summary)
    _tell(described, names, model.stability_, profiled)
    if model_file is not None:
        save(table_model(encoder, model), model_file)
    if report is not None:
        from nearkin.report.cluster_report import cluster_sections
        from nearkin.report.page import write_page
        from nearkin.report.sections import Described

        data = Described(frame, encoder, parsed, model.labels_, "cluster")
        sections = cluster_sections(data, model, described, profiled, list(groups))
        write_page(report, f"Clusters in {source.name}", summary, sections)
    table = _table(model.labels_, model.strengths())
    others = {f"of_{k}": labels for k, labels in model.levels_.items() if levels}
    write_csv([beside(known, table.assign(**others))], output)


def _table(labels: Any, strengths: Any) -> Any:
    if remote := int((strengths < _HARDLY).sum()):
        note(f"Rows that hardly belong to any cluster, with a strength near 0: {remote:,}.")
    return pd.DataFrame({"cluster": labels, "strength": strengths.round(3)})


def _summary(model: SimilarityClustering, is_guess: bool) -> str:
    n, k = len(model.labels_), model.n_clusters_
    if is_guess and k == 1:
        return f"The {n:,} rows have no clear groups."
    others = ", ".join(str(count) for count in model.levels_ if count != k)
    more = f" Other levels (--levels) have {others}." * bool(others)
    return f"{n:,} rows in {k} clusters.{more}" + " --clusters sets the number." * is_guess


def _tell(described: Any, names: Any, stability: Any, profiled: Any) -> None:
    for row in described[: _MOST_TOLD * (len(described) > 1)].itertuples():
        words = f" Words: {', '.join(row.words)}." if getattr(row, "words", None) else ""
        members = f"{row.rows:,} rows, such as {listed(names[row.typical].tolist())}"
        shown = (
            f" {name} = {own[row.Index]} (all: {own['all']})." for name, own in profiled.items()
        )
        steady = f"Stability {stability_text(stability[row.Index])}."
        note(f"{row.Index}: {members}: {row.description}.{words}{''.join(shown)} {steady}")
    if len(described) > _MOST_TOLD:
        note(f"--report describes all {len(described)} clusters.")


def _views(asked: list[str], encoder: TableEncoder) -> dict[str, list[int]]:
    """Each view's features, by its name. The columns that no view names form one more."""
    views = {patterns: _view(patterns, encoder) for patterns in asked}
    features = set(range(len(encoder.get_feature_names_out())))
    if rest := sorted(features.difference(*views.values())):
        note("The columns outside every --view form one more view.")
        views["other columns"] = rest
    return views


def _view(patterns: str, encoder: TableEncoder) -> list[int]:
    """The features of comma-separated column names, in which * stands for anything."""
    owners = [column.name for column in encoder.columns_ for _ in column.feature_names]
    names, wanted = list(dict.fromkeys(owners)), set[str]()
    for pattern in map(str.strip, patterns.split(",")):
        matches = [name for name in names if "*" in pattern and fnmatchcase(name, pattern)]
        wanted.update(matches or find_columns([pattern], names))
    return [index for index, name in enumerate(owners) if name in wanted]
