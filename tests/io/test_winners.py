"""Comparisons as people have them. Each gives the result of the clean file."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from advice import write

NAMES = np.array(["Oak", "Elm", "Yew", "Ash"])
RNG = np.random.default_rng(0)
PAIRS = np.array([RNG.permutation(4)[:2] for _ in range(60)])
WON = (PAIRS[:, 0] < PAIRS[:, 1]) ^ (RNG.random(60) < 0.2)
TIED = np.arange(60) % 7 == 0
FIRST, SECOND = NAMES[PAIRS].T


def coded(first, second, tie=None):
    cells = np.where(WON, str(first), str(second))
    return cells if tie is None else np.where(TIED, str(tie), cells)


def board(user, with_ties):
    write({"left": FIRST, "right": SECOND, "winner": coded("left", "right", "tie" if with_ties else None)}, "clean.csv")
    return user.gets("leaderboard clean.csv")


@pytest.mark.parametrize(
    ("first", "second", "winner", "codes"),
    [
        ("response_0", "response_1", "better_response_id", (0, 1)),
        ("sys0", "sys1", "Choice", (0, 1)),
        ("output_1", "output_2", "preference", ("1.0", "2.0", 1.5)),
        ("ModelA", "ModelB", "human_vote", (1, 2)),
        ("ModelA", "ModelB", "winner", ("Model A", "Model B", "Tie")),
        ("answer_a", "answer_b", "label", ("A is better", "B is better", "same")),
        ("HomeTeam", "AwayTeam", "result", ("H", "A", "D")),
        ("HomeTeam", "AwayTeam", "result", (1, 2, "X")),
        ("HomeTeam", "AwayTeam", "away_win", (0, 1)),
        ("left", "right", "left_won", ("yes", "no")),
        ("team1", "team2", "result1", (1, 0, 0.5)),
        ("White", "Black", "Result", ("1-0", "0-1", "½-½")),
        ("first", "second", "outcome", ("W", "L")),
    ],
)
def test_a_plain_winner_is_read(user, first, second, winner, codes):
    write({first: FIRST, second: SECOND, winner: coded(*codes)})
    expected = board(user, len(codes) == 3)
    assert user.gets("leaderboard rows.csv") == expected
    assert user.gets(f"leaderboard rows.csv --first {first} --second {second} --winner {winner}") == expected


@pytest.mark.parametrize(
    ("sides", "winner", "codes", "option"),
    [
        ("a b", "label", (0, 1), 0),
        ("a b", "label", (1, 0), 1),
        ("left right", "winner", (0, 1, 0.5), 0),
        ("x_0 x_1", "outcome", (1, 0), 1),
        ("a b", "vote", (1, -1), 1),
        ("a b", "vote", ("gauche", "droite"), 1),
    ],
)
def test_codes_that_read_both_ways_are_asked_about_and_remembered(user, sides, winner, codes, option):
    first, second = sides.split()
    write({first: FIRST, second: SECOND, winner: coded(*codes)})
    expected = board(user, len(codes) == 3)
    assert user.follows(f"leaderboard rows.csv --winner {winner} --save m.plm", "--first-wins", option) == expected
    user.gets("leaderboard clean.csv --save clean.plm")
    assert user.gets("evaluate m.plm rows.csv") == user.gets("evaluate clean.plm clean.csv")


def test_a_third_whole_number_is_a_tie_once_both_sides_are_named(user):
    write({"a": FIRST, "b": SECOND, "label": coded(0, 1, 2)})
    assert user.run("leaderboard rows.csv --first-wins 0") == 2
    assert "--second-wins" in user.err
    assert user.gets("leaderboard rows.csv --first-wins 0 --second-wins 1") == board(user, True)


@pytest.mark.parametrize(
    "names",
    [
        "candidate_chosen candidate_not_chosen",
        "Preferred Dispreferred",
        "WTeamName LTeamName",
        "winning_side losing_side",
    ],
)
def test_the_sides_names_may_say_who_won(user, names):
    won, lost = names.split()
    write({"judge": "j", lost: np.where(WON, SECOND, FIRST), won: np.where(WON, FIRST, SECOND)})
    expected = pl.read_csv(board(user, False).encode())
    for flags in ("", f"--first {won} --second {lost}", f"--first {lost} --second {won}"):
        found = pl.read_csv(user.gets(f"leaderboard rows.csv {flags}").encode())
        assert found["score"].to_list() == pytest.approx(expected["score"].to_list())
        assert found["item"].to_list() == expected["item"].to_list()


@pytest.mark.parametrize("sign", ["*", "", "NA", "?", "void"])
def test_games_without_a_result_are_skipped_and_counted(user, sign):
    rows = pl.DataFrame({"White": FIRST, "Black": SECOND, "Result": coded("1-0", "0-1")})
    write(pl.concat([rows[:2].with_columns(Result=pl.lit(sign)), rows]))
    expected = board(user, False)
    found = user.follows("leaderboard rows.csv", "--na") if sign == "void" else user.gets("leaderboard rows.csv")
    assert found == expected
    assert "2 rows without a result" in user.err


def test_fixtures_without_points_are_skipped_and_a_blank_winner_goes_by_the_points(user):
    rows = pl.DataFrame({"home": FIRST, "away": SECOND, "HomeGoals": coded(2, 0, 1), "AwayGoals": coded(0, 2, 1)})
    expected = board(user, True)
    write(pl.concat([rows, rows[:3, :2]], how="diagonal"))
    assert user.gets("leaderboard rows.csv") == expected
    write(rows.with_columns(winner=pl.Series(np.where(TIED, "", np.where(WON, FIRST, SECOND)))))
    assert user.gets("leaderboard rows.csv") == expected


def test_other_pairs_of_columns_are_passed_over_or_asked_about(user):
    rows = {"team1": FIRST, "team2": SECOND, "elo1": RNG.random(60), "elo2": RNG.random(60), "winner": coded(1, 2)}
    expected = board(user, False)
    write(rows | {"coach1": SECOND, "coach2": FIRST})
    assert user.gets("leaderboard rows.csv") == expected
    write(rows | {"player1": SECOND, "player2": FIRST})
    assert user.follows("leaderboard rows.csv", "--first") == expected
    assert user.gets("leaderboard rows.csv --ignore player*") == expected


def test_a_winner_without_a_usual_name_is_asked_about(user):
    write({"left": FIRST, "right": SECOND, "Sieger": np.where(WON, FIRST, SECOND)})
    assert user.follows("leaderboard rows.csv", "--winner") == board(user, False)


GOOD = np.array([f"Here are clear steps for task {n}." for n in range(60)])
BAD = np.array([f"No idea about task {n}, go away." for n in range(60)])
TEXTS = np.where(WON, GOOD, BAD), np.where(WON, BAD, GOOD)
TRAIN = "train pairs {} -C 1 --cv 0 -o m.plm"


def helpful_wins(user):
    write({"text": ["No idea, go away.", "Here are clear steps."]}, "new.csv")
    return pl.read_csv(user.gets("predict m.plm new.csv").encode())["rank"].to_list() == [2, 1]


def test_texts_are_never_learned_backwards(user):
    write({"response_0": TEXTS[0], "response_1": TEXTS[1], "better_response_id": coded(0, 1)})
    for flags in ("", "--first response_0 --second response_1 --target better_response_id"):
        user.gets(TRAIN.format(f"rows.csv {flags}"))
        assert helpful_wins(user)
    write({"old": TEXTS[0], "new": TEXTS[1], "Urteil": coded("old", "new")})
    user.follows(TRAIN.format("rows.csv --first old --second new"), "--target")
    assert helpful_wins(user)


def test_nested_fields_are_columns(user):
    picks = [[{"result": [{"type": "pairwise", "value": {"selected": side}}]}] for side in coded("left", "right")]
    tasks = [
        {"data": {"answer1": a, "answer2": b}, "annotations": pick} for a, b, pick in zip(*TEXTS, picks, strict=True)
    ]
    write(json.dumps(tasks), "tasks.json")
    pl.DataFrame(tasks).write_parquet("tasks.parquet")
    for name in ("tasks.json", "tasks.parquet"):
        user.gets(TRAIN.format(name))
        assert "first 'data.answer1'; second 'data.answer2'; winner 'annotations.result.value.selected'" in user.err
        assert helpful_wins(user)
    assert user.run(TRAIN.format("tasks.json --first answer1 --second answer2")) == 2
    assert "Did you mean 'data.answer1'?" in user.err


@pytest.mark.parametrize(
    ("columns", "with_ties"),
    [
        ({"team_a": FIRST, "team_b": SECOND, "loser": np.where(WON, SECOND, FIRST)}, False),
        ({"response_0": FIRST, "response_1": SECOND, "worse_response_id": coded(1, 0)}, False),
        ({"home": FIRST, "away": SECOND, "home_win": WON & ~TIED, "draw": TIED * 1, "away_win": ~WON & ~TIED}, True),
        ({"winner": np.where(WON, FIRST, SECOND), "loser": np.where(WON, SECOND, FIRST), "is_draw": TIED * 1}, True),
    ],
)
def test_losers_and_flags_of_draws_are_read(user, columns, with_ties):
    found, expected = (
        pl.read_csv(text.encode()) for text in (user.gets(f"leaderboard {write(columns)}"), board(user, with_ties))
    )
    assert_frame_equal(found, expected)


@pytest.mark.parametrize(("first", "second"), [(-3, 3), (1, 2)])
def test_a_graded_preference_goes_to_the_nearer_end(user, first, second):
    leads = np.where(WON, 1, -1) * ~TIED * (1 + np.arange(60) % 4) / 4
    write({"a": FIRST, "b": SECOND, "preference": (first + second + leads * (first - second)) / 2})
    flags = f"--first-wins {first}", f"--second-wins {second}"
    assert user.names("leaderboard rows.csv --winner preference", *flags) == board(user, True)


def test_words_are_suggested_for_the_winner_before_goals(user):
    write({"HomeTeam": FIRST, "AwayTeam": SECOND, "FTHG": coded(2, 1), "FTR": coded("H", "A")})
    assert user.follows("leaderboard rows.csv", "--winner") == board(user, False)
