"""Runs of usual lines, which are taken at once, against the same lines read one by one."""

import numpy as np

from lagrange_da import InputError
from lagrange_da.formats import mps, mps_lines

ODD = ["nan", "1D2", "1,5", "$c", "x0", "r0", "BND", "RHS", "B2", "'MARKER'", "é", "", "a b"]


def draw(rng):
    """A file's lines, of which up to two have an odd word or are repeated elsewhere."""
    lines = ["NAME m", "ROWS", " N cost", *(f" {rng.choice([*'LGE'])} r{i}" for i in range(6))]
    lines.append("COLUMNS")
    for j in range(8):
        if j in (2, 5):
            lines.append(f" M 'MARKER' '{'INTORG' if j == 2 else 'INTEND'}'")
        rows = ["cost", *(f"r{i}" for i in rng.choice(6, 2, replace=False))]
        lines += [f" x{j}  {row} {rng.normal():.3g} " for row in rows]
    lines += ["RHS", *(f" RHS r{i} {i}" for i in range(5)), "BOUNDS"]
    lines += [f" BV BND x{j}" if j < 4 else f" UP BND x{j} {j}" for j in range(7)]
    for at in rng.integers(2, len(lines), rng.integers(3)):
        words = lines[at].split()
        words[rng.integers(len(words))] = rng.choice(ODD)
        lines[at] = " " + " ".join(words) if rng.random() < 0.7 else lines[at - rng.integers(1, 5)]
    return "\n".join([*lines, "ENDATA"])


def outcome(text):
    try:
        mip = mps.read_mps(text, "file")
    except InputError as error:
        return str(error)
    return [np.asarray(each).tolist() for each in mip._replace(matrix=mip.matrix.toarray())]


def test_both_ways_give_the_same_model_or_the_same_error(monkeypatch):
    rng, errors = np.random.default_rng(0), 0
    for _ in range(400):
        text = draw(rng)
        monkeypatch.setattr(mps_lines, "STRETCH", len(text))
        expected = outcome(text)
        monkeypatch.setattr(mps_lines, "STRETCH", 0)
        found = outcome(text)
        assert found == expected, text
        errors += isinstance(found, str)
    assert 50 < errors < 300
