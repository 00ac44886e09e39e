"""Scores the default model of whole graphs beside a Weisfeiler-Lehman kernel, on the same folds.

Usage: whole_graphs.py DKP NODES EDGES [FOLDS] [FLAG ...]. It needs pandas and scikit-learn.
NODES is a CSV with the columns `graph`, `node`, `label` and `target`, and EDGES has `graph`, `from` and `to`.
The kernel's number of rounds, its scaling and its SVM's penalty are chosen within each fold's training graphs.
"""

import io
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

ROUNDS = 5
PENALTIES = [0.1, 1.0, 10.0, 100.0, 1000.0]
Matrix: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.intp]


def subtree_kernels(nodes: pandas.DataFrame, edges: pandas.DataFrame, graphs: list[int]) -> list[Matrix]:
    """After each round of relabelling: the counts of shared labels, and the same scaled to a diagonal of ones."""
    labels = {(graph, node): label for graph, node, label in nodes[["graph", "node", "label"]].to_numpy()}
    neighbours: dict[tuple[int, int], set[tuple[int, int]]] = {node: set() for node in labels}
    for graph, one, other in edges.to_numpy():
        neighbours[graph, one].add((graph, other))
        neighbours[graph, other].add((graph, one))
    total, kernels = np.zeros((len(graphs), len(graphs))), []
    for _ in range(ROUNDS + 1):
        counts: dict[int, Counter[str]] = {graph: Counter() for graph in graphs}
        for (graph, _node), label in labels.items():
            counts[graph][str(label)] += 1
        features = DictVectorizer().fit_transform(counts.values())
        total = total + (features @ features.T).toarray()
        kernels += [total / total.diagonal().mean(), total / np.sqrt(np.outer(total.diagonal(), total.diagonal()))]
        numbers: dict[tuple[object, ...], int] = {}
        labels = {
            node: numbers.setdefault((label, *sorted(labels[other] for other in neighbours[node])), len(numbers))
            for node, label in labels.items()
        }
    return kernels


def kernel_accuracy(kernels: list[Matrix], targets: pandas.Series, train: Rows, test: Rows) -> float:
    def inner_score(choice: tuple[Matrix, SVC]) -> float:
        return float(cross_val_score(choice[1], choice[0][np.ix_(train, train)], targets.iloc[train], cv=3).mean())

    choices = [(kernel, SVC(C=penalty, kernel="precomputed")) for kernel in kernels for penalty in PENALTIES]
    kernel, machine = max(choices, key=inner_score)
    machine.fit(kernel[np.ix_(train, train)], targets.iloc[train])
    return float(machine.score(kernel[np.ix_(test, train)], targets.iloc[test]))


def own_chances(
    dkp: str, nodes: pandas.DataFrame, edges: pandas.DataFrame, test: list[int], flags: list[str]
) -> pandas.DataFrame:
    """Each test graph's predicted class and probabilities, from a fit that has seen none of their nodes."""
    with tempfile.TemporaryDirectory() as folder:
        files = {}
        for part, is_test in [("train", False), ("test", True)]:
            paths = [str(Path(folder, f"{part}-{kind}.csv")) for kind in ("nodes", "edges")]
            for table, path in zip((nodes, edges), paths, strict=True):
                table[table.graph.isin(test) == is_test].to_csv(path, index=False)
            files[part] = [paths[0], "--edges", paths[1], "--id", "node", "--graph-id", "graph"]
        model = str(Path(folder, "model.dkp"))
        fit = [dkp, "fit", *files["train"], "--target", "target", "--categorical", "label", "-o", model, *flags]
        subprocess.run(fit, check=True, capture_output=True)
        text = subprocess.run(
            [dkp, "predict", model, *files["test"]], check=True, capture_output=True, text=True
        ).stdout
    return pandas.read_csv(io.StringIO(text)).set_index("graph")


def main() -> None:
    dkp, nodes, edges = sys.argv[1], pandas.read_csv(sys.argv[2]), pandas.read_csv(sys.argv[3])
    targets = nodes.groupby("graph", sort=False).target.first()
    kernels, scores = subtree_kernels(nodes, edges, list(targets.index)), []
    folds = StratifiedKFold(int(sys.argv[4]) if len(sys.argv) > 4 else 5, shuffle=True, random_state=0)
    for train, test in folds.split(targets, targets):
        started = time.monotonic()
        chances = own_chances(dkp, nodes, edges, list(targets.index[test]), sys.argv[5:])
        seconds, truth = time.monotonic() - started, targets[chances.index]
        log_loss = -np.mean([np.log(chances.loc[graph, f"p_{target}"]) for graph, target in truth.items()])
        accuracy = (chances.iloc[:, 0] == truth).mean()
        scores.append([accuracy, kernel_accuracy(kernels, targets, train, test), log_loss, seconds])
    table = pandas.DataFrame(scores, columns=["dkp", "weisfeiler-lehman", "dkp's log loss", "dkp's seconds"])
    print(table.agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    main()
