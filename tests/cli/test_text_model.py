"""Each command that uses a saved model can be told where its sentence encoder now is."""

import numpy as np
import pandas as pd
import pytest
from tiny_text_model import WORDS, write_text_model

TEXT = "--text", "t", "--text-model", "old"
FIT = "fit", "rows.csv", "--target", "y", *TEXT, "-o", "model"
COMMANDS = {
    "predict": (FIT, ("predict", "model", "rows.csv")),
    "transform": (FIT, ("transform", "model", "rows.csv")),
    "neighbors": (FIT, ("neighbors", "model", "rows.csv")),
    "cluster": (
        ("cluster", "rows.csv", "--clusters", "2", *TEXT, "--save", "model"),
        ("cluster", "rows.csv", "--model", "model"),
    ),
    "match": (
        ("match", "rows.csv", "--pairs", "pairs.csv", "--text-model", "old", "--save", "model"),
        ("match", "rows.csv", "--model", "model"),
    ),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_moved_text_model_can_be_named(command, nearkin, rng, tmp_path):
    texts = [" ".join([*rng.choice(WORDS[1:], 4), f"x{number}"]) for number in range(20)] * 2
    rows = pd.DataFrame({"id": [f"r{i}" for i in range(40)], "t": texts, "y": ["p", "q"] * 20})
    rows.to_csv("rows.csv", index=False)
    pairs = np.reshape(rows["id"].tolist(), (2, 20)).T[:12]
    pd.DataFrame(pairs, columns=["first", "second"]).assign(same="yes").to_csv(
        "pairs.csv", index=False
    )
    fit, use = COMMANDS[command]
    folder = write_text_model(tmp_path / "old")
    assert nearkin(*fit).code == 0
    before = nearkin(*use)

    folder.rename(tmp_path / "new")
    assert "--text-model when you load" in " ".join(nearkin(*use).err.split())
    after = nearkin(*use, "--text-model", "new")
    assert (after.code, after.out) == (0, before.out)
