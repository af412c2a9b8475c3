"""`nearkin demo`."""

from pathlib import Path

from sklearn.datasets import load_digits

from nearkin.cli.evaluate import print_scores
from nearkin.evaluation.comparison import compare_distances
from nearkin.evaluation.labelled import labelled_table
from nearkin.evaluation.plain import PlainDistance
from nearkin.metric.learners.kgmml.estimator import KGMML
from nearkin.report.figures import as_png, before_and_after
from nearkin.runtime.files import replacing
from nearkin.runtime.progress import show_progress


def run(picture: Path) -> None:
    digits = load_digits(as_frame=True)
    frame, y = digits.data.to_numpy(), digits.target.to_numpy()
    data = labelled_table(digits.frame, "target", "classes")
    with replacing(picture) as file:
        with show_progress():
            comparison = compare_distances(data, 5)
        print_scores(comparison)
        train, unseen = frame[::2], frame[1::2]
        before = PlainDistance().fit(train).transform(unseen)
        figure = before_and_after(before, KGMML().fit(train, y[::2]).transform(unseen), y[1::2])
        figure.suptitle("Handwritten digits that the model has not seen")
        file.write(as_png(figure))
    print(f"Saved a picture of the rows before and after learning: {picture}")
