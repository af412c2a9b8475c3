"""`nearkin demo`."""

from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler

from nearkin.cli.evaluate import evaluate, print_scores
from nearkin.io.encoder import TableEncoder
from nearkin.io.files import replacing
from nearkin.metric.kgmml import KGMML
from nearkin.report.figures import as_png, before_and_after


def run(picture: Path) -> None:
    frame, labels = load_digits(return_X_y=True, as_frame=True)
    y = labels.to_numpy()
    with replacing(picture) as file:
        print_scores(evaluate(frame, y, TableEncoder().fit(frame), n_folds=5), y)
        train, unseen = frame[::2], frame[1::2]
        before = StandardScaler().fit(train).transform(unseen)
        figure = before_and_after(before, KGMML().fit(train, y[::2]).transform(unseen), y[1::2])
        figure.suptitle("Handwritten digits that the model has not seen")
        file.write(as_png(figure))
    print(f"Saved a picture of the rows before and after learning: {picture}")
