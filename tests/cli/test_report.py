import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from nearkin.report import plot_bars, plot_confusion, plot_rows, plot_similarity
from nearkin.report.figures import as_png

SCRIPT = "<script>document.title='run'</script>"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture
def odd_text(cases, tmp_path):
    odd = cases.replace({"kind": {"NA": SCRIPT, "007": r"$\frac$"}}).rename(columns={"b": "<b>"})
    odd.to_csv(tmp_path / "cases.csv", index=False)


@pytest.mark.usefixtures("odd_text")
@pytest.mark.parametrize(
    ("args", "n_images"),
    [
        (("evaluate", "--target", "kind"), 4),
        (("fit", "--target", "kind", "-o", "model"), 4),
        (("cluster", "--mix"), 4),
    ],
)
def test_the_page_is_self_contained_and_escaped(args, n_images, nearkin):
    assert nearkin(*args, "cases.csv", "--report", "page.html").code == 0
    page = Path("page.html").read_text()
    assert re.findall(r'(?:src|href)="(\w+:)', page) == ["data:"] * n_images
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert "<script" not in page


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
@pytest.mark.usefixtures("odd_text")
def test_the_page_loads_in_a_browser(nearkin, tmp_path):
    nearkin("evaluate", "cases.csv", "--target", "kind", "--report", "page.html")
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
        "--disable-background-networking", "--disable-component-update", "--dump-dom",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]  # fmt: skip
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *flags, (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>Predicting kind in cases.csv</title>" in dom
    assert dom.count("<section>") == 10
    assert "&lt;script&gt;" in dom


def test_plots_draw_on_the_given_axes_and_keep_text_as_text():
    figure, labels = Figure(), np.array([r"$\oops$", "_hidden", "_hidden"])
    rows, confusion, bars, similarity = figure.subplots(1, 4)
    assert plot_rows(np.eye(3), labels, rows) is rows
    assert plot_confusion(labels, labels[::-1], confusion) is confusion
    assert plot_bars(labels[:2], [1, 2], bars) is bars
    assert plot_similarity(np.eye(3)[[2, 1, 0]], [1, 0, 1], similarity) is similarity
    assert as_png(figure).startswith(b"\x89PNG")
    assert [text.get_text() for text in rows.get_legend().get_texts()] == labels[:2].tolist()
    np.testing.assert_array_equal(confusion.images[0].get_array(), [[0, 1], [0.5, 0.5]])
    np.testing.assert_array_equal(similarity.images[0].get_array(), np.eye(3)[[0, 2, 1]])


def test_cluster_describes_its_clusters_and_names_a_gap(nearkin, cases):
    cases.assign(b=cases["b"].where(cases["kind"] != "NA")).to_csv("cases.csv", index=False)
    result = nearkin("cluster", "cases.csv", "--drop", "kind", "--levels", "--report", "page.html")
    assert result.table["cluster"].tolist() == result.table["of_3"].tolist()
    assert result.table["strength"].astype(float).between(0.5, 1).all()
    page = Path("page.html").read_text("utf-8")
    assert "b missing (100% against 33%)" in result.err
    assert "b missing" in page
    assert "(empty)" in page


def test_an_outcome_is_shown_and_not_clustered_on(nearkin, cases):
    cases.assign(left=cases["kind"] == "NA", paid=np.arange(60) % 2 * 1e6).to_csv(
        "cases.csv", index=False
    )
    options = "cluster", "cases.csv", "--drop", "kind"
    result = nearkin(*options, "--profile", "left", "--profile", "Paid", "--report", "page.html")
    assert result.out == nearkin(*options, "--drop", "left", "--drop", "paid").out
    assert (
        "left: yes = 100% (all: 33%). mean paid = 500,000 (all: 500,000). Stability 1.00."
        in result.err
    )
    page = Path("page.html").read_text("utf-8")
    assert (
        page.index("<th>mean paid") < page.index("Typical rows") < page.index("similarity matrix")
    )
    assert "Kernel weights" not in page


def test_cluster_says_when_there_are_no_groups(nearkin, rng):
    pd.DataFrame(rng.random((300, 4))).add_prefix("x").to_csv("noise.csv", index=False)
    result = nearkin("cluster", "noise.csv", "--report", "page.html")
    assert "no clear groups" in result.err
    assert "pass --clusters" in result.err
    assert set(result.table["cluster"]) == {"0"}
