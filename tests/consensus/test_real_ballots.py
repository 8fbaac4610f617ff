"""Ballots as forms and election offices write them. In each, Yew beats Ash, and Ash beats Bay."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from preflibtools.instances import OrdinalInstance

from preflearn.cli._app import run
from preflearn.io import read_preflib, write_preflib

ORDERS = ["Yew Ash Bay", "Ash Yew Bay", "Yew Bay Ash", "Yew Ash Bay", "Bay Yew Ash", "Yew Ash Bay"]


def ballots(header, row):
    """In `row`, {0} is the first choice, {Ash} that item's rank, {n} the row's number and {w} a ward."""
    lines = [header] if header else []
    for n, order in enumerate(map(str.split, ORDERS)):
        ranks = {name: place for place, name in enumerate(order, 1)}
        words = {name.lower(): ["1st", "2nd", "3rd"][rank - 1] for name, rank in ranks.items()}
        lines.append(row.format(*order, n=n, w=1 + n // 3, **ranks, **words))
    return "\n".join(lines) + "\n"


def aggregate(cli, capsys, text, flags=""):
    Path("votes.csv").write_text(text)
    status, (out, err) = run(["aggregate", "votes.csv", *shlex.split(flags)]), capsys.readouterr()
    return status, [line.split(",")[1] for line in out.splitlines()[1:]], err


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (ballots("BallotID,Rank1,Rank2,Rank3", "b{n},{0},{1},{2}"), ""),
        (ballots("Choice 2,Token,Choice 3,Choice 1", "{1},t{n},{2},{0}"), "'Token'"),
        (ballots("Precinct,Mayor 1st choice,Mayor 2nd choice,Mayor 3rd choice", "{w},{0},{1},{2}"), "'Precinct'"),
        (ballots("First,Second,Last", "{0},{1},{2}") + "Yew,Overvote,UNDERVOTE\n", None),
        (ballots("Ash,Bay,Yew,District", "{Ash},{Bay},{Yew},{w}"), "'District'"),
        (ballots("Respondent ID,Ash,Bay,Yew", "10{n},{Ash},{Bay},{Yew}") + "9,2,undervote,1\n", ""),
        (ballots("Ash,Bay,Yew,Remark", "{Ash},{Bay},{Yew},fine"), "'Remark' (no part"),
        (ballots("Ash,Bay,Yew,Table", "{Ash},{Bay},{Yew},1{w}"), "'Table' (no part"),
        (ballots("Ash,Bay,Yew", "{ash},{bay},{yew}"), ""),
        (ballots("1st,2nd,3rd", "{0},{1},{2}") + "Yew,Yew,Ash\nYew,Ash,Yew\n", "2 of 8 rankings list a name twice"),
        (ballots("ID,Start time,Name,Order them", "{n},1/2/24 9:0{n},P{n},{0};{1};{2};"), "'Name'"),
        (ballots("voter,order", '{n},"{0}, {1}, {2}"'), ""),
        (ballots("voter,order", "{n},\"['{0}', '{1}', '{2}']\""), ""),
        (ballots("voter,order", "{n},{0}|{1}|{2}"), ""),
        (ballots("", '{{"order": ["{0}", "{1}", "{2}"]}}'), ""),
    ],
    ids=range(15),
)
def test_what_is_plain_is_read(cli, capsys, text, warning):
    _, items, err = aggregate(cli, capsys, text, "--layout orderings" if warning is None else "")
    assert items == ["Yew", "Ash", "Bay"], err
    assert warning in err if warning else "warning" not in err


QUALTRICS = 'Progress,Q1_1,Q1_2,Q1_3\nProgress,Rank - Ash,Rank - Bay,Rank - Yew\n"{""ImportId"":""p""}",x,y,z'
GRIDS = ",".join(f"{question} [{item}]" for question in ("Best", "Best value") for item in ("Ash", "Bay", "Yew"))


@pytest.mark.parametrize(
    "text",
    [
        ballots("Ash,Bay,Yew", "{Ash},{Bay},{Yew}") + "Don't know,Don't know,1\n" * 9,
        ballots("1st,2nd,3rd", "{0},{1},{2}") + "Yew,No preference,\n",
        ballots("Mayor Rank 1,Mayor Rank 2,Mayor Rank 3,Clerk Rank 1,Clerk Rank 2", "{0},{1},{2},{2},{1}"),
        ballots(GRIDS, "{Ash},{Bay},{Yew},{Yew},{Bay},{Ash}"),
        ballots("ID,Trees,Shrubs", "{n},{0};{1};{2},{2};{1};{0}"),
        ballots(QUALTRICS, "100,{Ash},{Bay},{Yew}"),
        ballots("", "{0},{1},{2}"),
        ballots("", "{0}>{1}>{2}"),
        ballots("Ticket,Gold,Silver,Bronze", "t{n},{0},{1},{2}"),
    ],
    ids=range(9),
)
def test_following_the_advice_gives_the_right_result(cli, capsys, text):
    flags = ""
    for _ in range(3):
        status, items, err = aggregate(cli, capsys, text, flags)
        advice = re.findall(r"""--(?:na|ignore|columns|header-rows|layout) (?:(?:'[^']*'|"[^"]*")+|\w+)""", err)
        if not advice:
            break
        flags += f" {advice[-1]}"
    assert flags
    assert (status, items) == (0, ["Yew", "Ash", "Bay"]), (flags, err)


def test_without_a_header_every_ballot_counts(cli, capsys):
    assert "voters 7" in aggregate(cli, capsys, "Yew\n" + ballots("", "{0},{1},{2}"), "--header-rows 0")[2]
    assert "--header-rows 0" in aggregate(cli, capsys, ballots("", "{Ash},{Bay},{Yew}"))[2]


def test_an_item_may_be_named_like_a_detail_or_hold_a_mark(cli, capsys):
    assert aggregate(cli, capsys, "Email,Time,Post\n1,2,3\n1,2,3\n1,2,2\n")[1] == ["Email", "Time", "Post"]
    assert aggregate(cli, capsys, "1st,2nd\nage >60,age <30\n")[1] == ["age >60", "age <30"]


def test_slips_and_blanks_are_questioned(cli, capsys):
    assert "'Yew', 'Yew.'" in aggregate(cli, capsys, "1st,2nd\nYew,Ash\nYew.,Ash\n")[2]
    err = aggregate(cli, capsys, "id,Ash,Yew,Notes\n1,2,1,\n2,,,\n")[2]
    assert ("Nobody ranks 'Notes'" in err, "1 of 2 rows rank nothing" in err) == (True, True)


def test_old_preflib_files_have_repeats_and_trailing_commas(tmp_path):
    (tmp_path / "old").write_text("3\n1,x\n2,y\n3,z\n5,5,2\n2,3,{3,1},2,\n3,{1,2},\n")
    with pytest.warns(UserWarning, match=r"twice in 1 order\."):
        np.testing.assert_array_equal(read_preflib(tmp_path / "old").ranks, [[2, 3, 1], [1, 1, np.nan]])


def test_written_preflib_has_every_header_field(tmp_path):
    def fields(path):
        return [line.split(":")[0] for line in path.read_text().splitlines() if line.startswith("#")]

    write_preflib(tmp_path / "ours.soc", [[1, 2], [2, 1]], items=["x", "y"])
    OrdinalInstance(str(tmp_path / "ours.soc")).write(str(tmp_path / "theirs.soc"))
    assert fields(tmp_path / "ours.soc") == fields(tmp_path / "theirs.soc")
    with pytest.raises(ValueError, match="different name"):
        write_preflib(tmp_path / "ours.soc", [[1, 2]], items=["x y", "x  y"])


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("voter,item,rank\n1,Ash,1\n1,Bay,2\n", "--columns rank"),
        ("voter,item,rank\n1,Ash,1\n1,Bay,2\n", "--joined-by ,"),
        ("Ash,Bay\n1,2\n1,2\n", "--joined-by ,"),
    ],
)
def test_a_flag_that_the_layout_would_ignore_is_refused(cli, capsys, text, flags):
    status, _, err = aggregate(cli, capsys, text, flags)
    assert (status, "Leave out" in err) == (2, True)
    assert aggregate(cli, capsys, text)[1] == ["Ash", "Bay"]


def test_a_voter_spelt_in_two_ways_is_named(cli, capsys):
    text = "voter,item,rank\nAnn,Ash,1\nAnn,Bay,2\nANN,Yew,3\nBo,Yew,1\nBo,Ash,2\n"
    assert "stay apart: 'ANN', 'Ann'" in aggregate(cli, capsys, text)[2]
