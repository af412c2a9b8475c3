"""`nearkin match`."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from nearkin.cli.shared.models import SavedModel
from nearkin.cli.shared.notes import note
from nearkin.cli.shared.options import Source
from nearkin.persistence.model_file import save
from nearkin.runtime.progress import show_progress
from nearkin.search.records.entities import entity_columns, entity_table
from nearkin.search.records.files import Matching, match_files
from nearkin.search.records.matcher import RecordMatcher
from nearkin.search.records.merging import merge_records
from nearkin.search.records.sheets import require_marks_kept
from nearkin.tables.read.source import TableFile, given_table, in_file
from nearkin.tables.write import write_csv


class Outputs(NamedTuple):
    pairs: Path | None
    model: Path | None
    entities: Path | None
    merged: Path | None
    report: Path | None


def run(
    source: Source,
    other: Path | None,
    pairs: Path | None,
    suggest: int | None,
    min_probability: float,
    one_to_one: bool,
    previous: Path | None,
    choices: dict[str, Any],
    outputs: Outputs,
    model: Path | None,
) -> None:
    wants_entities = bool(outputs.entities or outputs.merged)
    if outputs.model and pairs is None:
        raise ValueError("There is no model to save without --pairs.")
    if (wants_entities or outputs.report) and not (pairs or model):
        raise ValueError("--entities, --merged and --report need --pairs or --model.")
    if wants_entities and other:
        raise ValueError("Entities are found within one table. Put both tables in one file.")
    if previous and not wants_entities:
        raise ValueError("--previous needs --entities or --merged.")
    before = None
    if previous:
        with in_file(previous):
            before = given_table(previous, TableFile.whole)
            entity_columns(before)  # so that a wrong file is refused before the run

    matcher = _matcher(choices, model)
    with show_progress():
        asked = pairs, matcher, suggest, min_probability, one_to_one
        matching = match_files(source.file, other, *asked, source.options)
    for path in filter(None, outputs):
        require_marks_kept(
            path, matching.answer if path == outputs.pairs else pd.DataFrame(), pairs
        )
    if matching.found is not None:  # first, in case a pipe is closed
        _write_files(matching, matcher, before, outputs, source.name)
    if outputs.pairs or suggest or not wants_entities:
        write_csv([matching.answer], outputs.pairs)
        note(_about(matching.answer))
    if matching.found is None and any(outputs[1:]):
        what = "No model was saved" if outputs.model else "No other file was written"
        raise ValueError(f"{what}, as too few pairs are marked as matches.")


def _matcher(choices: dict[str, Any], model: Path | None) -> RecordMatcher:
    if model is None:
        return RecordMatcher(**choices)
    saved = SavedModel(model, choices["text_model"])
    matcher: RecordMatcher = saved.whole
    saved.require(
        isinstance(matcher, RecordMatcher) and hasattr(matcher, "judge_"), "match records"
    )
    matcher.set_params(ids=choices["ids"] or matcher.ids)
    return matcher


def _write_files(
    matching: Matching, matcher: RecordMatcher, before: Any, outputs: Outputs, name: str
) -> None:
    found, names = matching.found, matching.tables.names[0]
    assert found is not None
    if outputs.model:
        save(matcher, outputs.model)
        note(f"Saved {outputs.model}.")
    if outputs.entities or outputs.merged:
        if before is not None and isinstance(names, pd.RangeIndex):
            raise ValueError("--previous needs an id column, since a row's number can change.")
        entities = entity_table(names, found.groups, found.confidence.round(4), before)
        note(f"{len(entities):,} records are {entities['entity'].nunique():,} entities.")
        if outputs.merged:
            table = matching.tables.frames[0].set_axis(names)
            write_csv([merge_records(table, entities)], outputs.merged)
        if outputs.entities:
            if isinstance(names, pd.RangeIndex):  # empty rows are no records, and have no number
                entities["row"] = matching.tables.frames[0].index
            write_csv([entities], outputs.entities)
    if outputs.report:
        from nearkin.report.match_report import match_sections
        from nearkin.report.page import write_page

        sections = match_sections(matching.tables, found, matcher.column_weights_)
        write_page(outputs.report, f"Matches in {name}", matching.advice, sections)


def _about(answer: Any) -> str:
    if "same" in answer:
        return "Put yes or no under 'same', for as many pairs as you like. Then pass it to --pairs."
    groups = f" in {answer['group'].nunique():,} groups" if "group" in answer else ""
    return f"Found {len(answer):,} pairs{groups}. --suggest lists the pairs to mark next."
