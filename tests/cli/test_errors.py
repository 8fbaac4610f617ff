from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from preflearn import PreferenceClassifier, save
from preflearn.cli._app import COMMANDS, run


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"demo", "train"} | {"train rank"}))
def test_an_option_of_one_value_cannot_be_repeated(cli, name):
    flag = "--names" if name == "export" else "--sheet"
    cli(f"{name} rows.csv {flag} a {flag}=b", fails=f"{flag} takes one value")


def test_other_spellings_count_as_repeats_but_lists_and_switches_do_not(cli):
    Path("rows.csv").write_text("x,y,z,label\n0,0,0,a\n1,1,1,b\n")
    cli("train classify rows.csv -o a.plm --output b.plm", fails="--output takes one value")
    trained = cli("train classify rows.csv --ignore x --ignore y --no-scale --no-scale -o m.plm")
    assert "'x', 'y' (ignored)" in trained.read_as


def test_rows_that_scikit_learn_refuses_are_the_users_to_mend(cli):
    save(PreferenceClassifier().fit([[0], [1]], [0, 1]), "plain.plm")
    Path("gap.txt").write_text("1 1:NULL\n")
    cli("predict plain.plm gap.txt", fails="gap.txt: the model cannot take these rows: Input contains NaN")
    save(make_pipeline(OneHotEncoder(), PreferenceClassifier()).fit(pl.DataFrame({"x": [0, 1]}), [0, 1]), "codes.plm")
    Path("new.csv").write_text("x,label\n7,1\n")
    cli("evaluate codes.plm new.csv", fails="unknown categories")


def test_a_bug_is_not_blamed_on_the_user(capsys, monkeypatch):
    with mock.patch("preflearn.tables.leaderboard", side_effect=ValueError("shapes differ")):
        assert run(["leaderboard", "games.csv"]) == 1
        told = capsys.readouterr().err
        assert told.startswith("internal error: ValueError: shapes differ")
        assert "PREFLEARN_TRACEBACK=1" in told
        monkeypatch.setenv("PREFLEARN_TRACEBACK", "1")
        assert run(["leaderboard", "games.csv"]) == 1
        assert "_leaderboard.py" in capsys.readouterr().err
