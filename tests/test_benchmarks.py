import numpy as np
import pytest
from sklearn.datasets import load_iris

from benchmarks import scaling, user_data

X, LABELS = load_iris(return_X_y=True)


def run_benchmark(monkeypatch, tmp_path, **arrays):
    np.savez(tmp_path / "data.npz", **arrays)
    monkeypatch.setattr("sys.argv", ["bench", str(tmp_path / "data.npz"), "--seconds", "0"])
    user_data.main()


@pytest.mark.parametrize("arrays", [{"X": X}, {"X": X, "labels": LABELS.astype(str)}])
def test_user_data_agrees(arrays, monkeypatch, tmp_path, capsys):
    run_benchmark(monkeypatch, tmp_path, **arrays)
    rows = capsys.readouterr().out.splitlines()[2:]
    assert any("silhouette_score" in row for row in rows)
    assert all(row.endswith("| yes |") for row in rows)


def test_disagreement_fails(monkeypatch, tmp_path):
    with pytest.raises(SystemExit, match="differ"):
        run_benchmark(monkeypatch, tmp_path, X=X + 1e9, labels=LABELS)


def test_missing_array_is_named(monkeypatch, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run_benchmark(monkeypatch, tmp_path, data=X)
    assert "no array 'X'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("handoff", "after", "expected"),
    [(0, None, 2), (2, None, 9), (0, lambda block: range(block), 4)],
)
def test_schedule_model_respects_handoffs_and_dependencies(handoff, after, expected):
    assert scaling.simulate_schedule([1] * 4, [0, 0], handoff, after) == expected
