"""`nearkin cluster`."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nearkin.cli.apply import each_block
from nearkin.cli.models import SavedModel, encoder_for
from nearkin.cli.notes import note
from nearkin.cli.options import Roles, Source
from nearkin.persistence.model_file import save
from nearkin.runtime.progress import show_progress
from nearkin.similarity.clustering import SimilarityClustering
from nearkin.similarity.mklm import MKLM
from nearkin.tables.encode.encoder import TableEncoder, id_columns, table_model
from nearkin.tables.frames import beside
from nearkin.tables.names import find_columns
from nearkin.tables.read.table import read_table
from nearkin.tables.write import write_csv


def assign(path: Path, source: Source, roles: Roles, output: Path | None) -> None:
    model = SavedModel(path)
    model.require(isinstance(model.last, SimilarityClustering), "assign clusters")
    each_block(model, source, roles.ids, output, lambda X: _table(model.last.predict(X)))


def run(
    source: Source,
    roles: Roles,
    clusters: int | None,
    views: list[str] | None,
    mix: bool,
    output: Path | None,
    model_file: Path | None,
    report: Path | None,
) -> None:
    frame = read_table(source.file, **source.options)
    encoder = encoder_for(roles)
    parsed = encoder.fit_parse(frame)
    groups = _views(views, encoder) if views else {}
    graph = MKLM(views=list(groups.values()) or None) if views or mix else None
    with show_progress():
        model = SimilarityClustering(clusters or "auto", graph).fit(parsed.features())
    sizes = ", ".join(f"{size:,}" for size in np.bincount(model.labels_)[:20])
    summary = f"{len(frame):,} rows in {model.n_clusters_} clusters, of {sizes} rows."
    note(summary + ("" if clusters else " The number is a guess: --clusters sets it."))
    if model_file is not None:
        save(table_model(encoder, model), model_file)
    if report is not None:
        from nearkin.report.cluster_report import cluster_sections
        from nearkin.report.page import write_page
        from nearkin.report.sections import Described

        sections = cluster_sections(
            Described(frame, encoder, parsed, model.labels_, "cluster"), model, list(groups)
        )
        write_page(report, f"Clusters in {source.name}", summary, sections)
    write_csv([beside(id_columns(frame, encoder), _table(model.labels_))], output)


def _table(labels: Any) -> Any:
    return pd.DataFrame({"cluster": labels})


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
