"""KernelSVM beside scikit-learn's SVC: python benchmarks/svm.py DATA_FOLDER"""

import sys
import time
from pathlib import Path

from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from lagrange_da.learn import KernelSVM


def seconds(model, X, y) -> float:
    """The least of three fits."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - began)
    return min(times)


def main() -> None:
    print("| data | kernel | gap | same predictions | rounds | ms | SVC's ms | ratio |")
    print("|---" * 8 + "|")
    for path in sorted((Path(sys.argv[1]) / "svm").iterdir()):
        X, y = load_svmlight_file(str(path))
        X = scale(X.toarray()) if path.name == "australian" else X.toarray()
        for kernel in ("linear", "poly", "rbf", "sigmoid"):
            ours, peer = KernelSVM(kernel=kernel), SVC(kernel=kernel)
            a, b = seconds(ours, X, y), seconds(peer, X, y)
            gap = "no bound" if ours.gap_ is None else f"{ours.gap_:.1e}"
            same = (ours.predict(X) == peer.predict(X)).mean()
            times = f"{1e3 * a:.0f} | {1e3 * b:.0f} | {a / b:.1f}"
            print(f"| {path.name} | {kernel} | {gap} | {same:.2%} | {ours.n_iter_} | {times} |")


if __name__ == "__main__":
    main()
