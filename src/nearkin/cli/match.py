"""`nearkin match`."""

from pathlib import Path
from typing import Any

from nearkin.cli.models import SavedModel
from nearkin.cli.notes import note
from nearkin.cli.options import Source
from nearkin.persistence.model_file import save
from nearkin.runtime.progress import show_progress
from nearkin.search.records.files import match
from nearkin.search.records.matcher import RecordMatcher
from nearkin.tables.write import write_csv


def run(
    source: Source,
    other: Path | None,
    pairs: Path | None,
    suggest: int | None,
    min_probability: float,
    choices: dict[str, Any],
    output: Path | None,
    save_to: Path | None,
    model: Path | None,
) -> None:
    if save_to is not None and pairs is None:
        raise ValueError("There is no model to save without --pairs.")
    matcher = RecordMatcher(**choices)
    if model is not None:
        saved = SavedModel(model, choices["text_model"])
        saved.require(
            isinstance(saved.whole, RecordMatcher) and hasattr(saved.whole, "judge_"),
            "match records",
        )
        matcher = saved.whole.set_params(ids=choices["ids"] or saved.whole.ids)
    asked: dict[str, Any] = {"pairs": pairs, "suggest": suggest, "min_probability": min_probability}
    with show_progress():
        found = match(source.file, other, matcher=matcher, **asked, **source.options)
    if save_to is not None and hasattr(matcher, "judge_"):  # first, in case a pipe is closed
        save(matcher, save_to)
        note(f"Saved {save_to}.")
    write_csv([found], output)
    if "same" in found:
        note("Put yes or no under 'same', for as many pairs as you like. Then pass it to --pairs.")
    else:
        groups = f" in {found['group'].nunique():,} groups" if "group" in found else ""
        note(f"Found {len(found):,} pairs{groups}. --suggest lists the pairs to mark next.")
    if save_to is not None and not hasattr(matcher, "judge_"):
        raise ValueError("No model was saved, as too few pairs are marked as matches.")
