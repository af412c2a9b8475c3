"""In format 5, a file's ids and vectors were set on a plain Pipeline."""

from typing import Any

from nearkin.persistence.migrations.stored import NOT_SET, Fields, each_object, stored_part


def from_5(model: Any) -> Any:
    return each_object(model, _with_rows)


def _with_rows(old: Fields) -> Fields:
    if old["type"] != "Pipeline" or old["state"] is None:
        return old
    ids, vectors = old["state"]["row_ids_"], old["state"]["embedding_"]
    rows = stored_part(
        "TrainingRows", ids=ids, vectors=None if vectors == NOT_SET else vectors, values=None
    )
    return old | {"type": "TableModel", "state": {"rows_": rows}}
