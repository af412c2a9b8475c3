"""In format 5, ids and vectors were set on a plain Pipeline, and clusters had no levels."""

from typing import Any

from nearkin.persistence.migrations.stored import NOT_SET, Fields, each_object, stored_part


def from_5(model: Any) -> Any:
    return each_object(each_object(model, _with_rows), _with_levels)


def _with_levels(old: Fields) -> Fields:
    if old["type"] != "SimilarityClustering" or (state := old["state"]) is None:
        return old
    return old | {
        "state": state | {"levels_": {"dict": [[state["n_clusters_"], state["labels_"]]]}}
    }


def _with_rows(old: Fields) -> Fields:
    if old["type"] != "Pipeline" or old["state"] is None:
        return old
    ids, vectors = old["state"]["row_ids_"], old["state"]["embedding_"]
    rows = stored_part(
        "TrainingRows", ids=ids, vectors=None if vectors == NOT_SET else vectors, values=None
    )
    return old | {"type": "TableModel", "state": {"rows_": rows}}
