"""Ratings, results, labels, grades and judgements. Each gives the result of the clean file."""

import json

import numpy as np
import polars as pl
import pytest

import preflearn

from advice import write

LINEAR = "-C 1 --cv 0 -o m.plm"


@pytest.fixture
def races(rng):
    finish = np.argsort(np.arange(4) + rng.normal(size=(20, 4)), axis=1)
    drivers = np.array([44, 1, 16, 63])[finish].ravel()
    return pl.DataFrame({"voter": np.arange(20).repeat(4) + 1, "item": drivers, "rank": np.tile([1, 2, 3, 4], 20)})


@pytest.mark.parametrize("names", ["raceId driverId position", "Heat Swimmer Finishing_Place", "Lauf Fahrer Platz"])
def test_a_row_per_runner_is_never_ranked_by_its_columns(user, races, names):
    expected = user.gets(f"aggregate {write(races, 'clean.csv')} --method borda")
    assert pl.read_csv(expected.encode())["item"].to_list() == [44, 1, 16, 63]
    group, item, place = names.split()
    write(races.select(pl.col("rank").alias(place), pl.col("item").alias(item), pl.col("voter").alias(group)))
    command = "aggregate rows.csv --method borda"
    assert (user.follows(command, "--group") if place == "Platz" else user.gets(command)) == expected
    assert f"group '{group}'; item '{item}'; place '{place}'" in user.err


def test_points_and_ratings_are_no_ranks(user, races):
    for rows in (races.with_columns(rank=30 - 5 * pl.col("rank")).rename({"rank": "points"}), "a,b,c\n5,4,1\n4,5,2\n"):
        assert user.run(f"aggregate {write(rows)}") == 2
        assert "a row is no ranking" in user.err
    assert user.gets("aggregate rows.csv --layout ranks").splitlines()[1] == "1,c"


def test_an_item_may_be_called_weight(user):
    assert "Weight" in user.gets("aggregate", write("Price,Weight,Battery\n2,1,3\n1,2,3\n3,1,2\n"))


@pytest.fixture
def ratings(rng):
    users, items = np.divmod(rng.permutation(200)[:120], 10)
    stars = np.where(items == 0, 1, rng.integers(3, 6, 120))
    return pl.DataFrame(
        {"user": users + 1, "item": items + 1, "rating": stars, "timestamp": 880_000_000 + np.arange(120)}
    )


def lists(user):
    name = json.loads(user.gets("inspect m.plm --json"))["notes"][0]
    assert "on 120 rows" in name
    return [preflearn.load("m.plm").recommend(one, 3).tolist() for one in (1, 2, 3)]


RECOMMEND = "train recommend rows.csv --model item-to-item --cv 0 -o m.plm"


@pytest.mark.parametrize(
    "header",
    [
        "user,item,stars,timestamp",
        "user_id:token,item_id:token,rating:float,timestamp:float",
        "UserID,MovieID,Review Score (1-5),Timestamp",
        "user,item,Note,timestamp",
    ],
)
def test_ratings_are_used_or_asked_about(user, ratings, header):
    write(ratings)
    user.gets(RECOMMEND)
    expected = lists(user)
    write(f"{header}\n{ratings.write_csv(include_header=False)}")
    user.follows(RECOMMEND, "--target") if "Note" in header else user.gets(RECOMMEND)
    assert "graded feedback" in user.err
    assert lists(user) == expected


def test_other_numbers_are_no_ratings_and_are_named(user, ratings):
    write(ratings.rename({"rating": "plays"}).with_columns(age=pl.col("user") % 7))
    user.gets(f"{RECOMMEND} --ignore plays")
    assert "'plays' (ignored); 'age' (not needed)" in user.err
    assert "implicit feedback" in user.err


@pytest.mark.parametrize("separator", ["\t", "::", ","])
def test_a_header_of_numbers_is_questioned(user, ratings, separator):
    write(ratings)
    user.gets(RECOMMEND)
    expected = lists(user)
    write(ratings.write_csv(include_header=False).replace(",", separator))
    roles = "--user column_1 --item column_2 --target column_3 --time column_4"
    user.follows(f"{RECOMMEND} {roles}", "--header-rows")
    assert lists(user) == expected


def test_a_workbook_is_questioned_too(user, ratings):
    ratings.write_excel("rows.xlsx", include_header=False)
    assert user.run("leaderboard rows.xlsx") == 2
    assert "--header-rows 0" in user.err


TAGS = [["soil"], ["pests", "soil"], ["café"], ["pests"], ["soil", "café"], ["pests", "café"]] * 5


@pytest.mark.parametrize(
    ("spell", "is_plain"),
    [
        (lambda tags: tags[0] if len(tags) == 1 else json.dumps({"choices": tags}), True),
        (lambda tags: json.dumps({"choices": tags}), True),
        (lambda tags: tags[0] if len(tags) == 1 else str(tuple(tags)), True),
        (lambda tags: tags[0] if len(tags) == 1 else json.dumps(tags), True),
        *((mark.join, False) for mark in ("#", "::", " and ", " - ", "_", "~", "、")),
    ],
)
def test_labels_joined_in_any_way(user, spell, is_plain):
    columns = {name: [int(name in tags) for tags in TAGS] for name in ("soil", "pests", "café")}
    command = f"train multilabel rows.csv --target tags {LINEAR}"
    write(columns | {"tags": ["|".join(tags) for tags in TAGS]})
    user.gets(command)
    expected = user.gets("evaluate m.plm rows.csv --json")
    write(columns | {"tags": list(map(spell, TAGS))})
    user.gets(command) if is_plain else user.follows(command, "--joined-by")
    assert "3 features" in user.err
    assert user.gets("evaluate m.plm rows.csv --json") == expected


@pytest.fixture
def survey(rng):
    trust = rng.integers(1, 6, 200)
    grade = np.clip(np.round(trust / 2 + rng.normal(size=200) + 1.5), 1, 5).astype(int)
    return pl.DataFrame({"id": np.arange(200), "trust": trust, "age": rng.integers(60, 100, 200), "grade": grade})


@pytest.mark.parametrize("code", [99, -9, 998])
@pytest.mark.parametrize(
    ("column", "task"),
    [
        ("trust", "ordered-logit --cv 0 -o m.plm"),
        ("grade", "ordered-logit --cv 0 -o m.plm"),
        ("grade", f"ordinal {LINEAR}"),
        ("grade", f"regress {LINEAR}"),
    ],
)
def test_a_far_code_is_questioned_and_its_rows_can_be_skipped(user, survey, code, column, task):
    is_coded = pl.col("id") % 20 == 0
    user.gets(f"train {task} {write(survey.filter(~is_coded), 'clean.csv')}")
    expected = user.gets("predict m.plm clean.csv")
    write(survey.with_columns(pl.when(is_coded).then(code).otherwise(column).alias(column)))
    user.follows(f"train {task} rows.csv", "--na")
    assert f"10 rows that lack '{column}'" in user.err
    assert user.gets("predict m.plm clean.csv") == expected
    user.gets("evaluate m.plm rows.csv")
    assert "190 rows" in user.err
    user.gets(f"train {task} rows.csv --number {column}")
    assert "on 200 rows" in user.err


def test_a_code_for_no_answer_leaves_ids_alone(user, survey):
    write(survey.drop("age").with_columns(pl.col("trust").replace(3, 99)))
    user.follows("train ordered-logit rows.csv --na 99 -o m.plm", "--skip-incomplete")
    assert "Taken for amounts" not in user.err
    write(survey.filter(id=99).with_columns(trust=1))
    assert user.gets("predict m.plm rows.csv").splitlines()[1].startswith("99,")


def test_codes_that_are_taken_for_amounts_are_shown(user, survey):
    user.gets(f"train ordered-logit {write(survey.rename({'trust': 'brand'}))} -o m.plm")
    assert "though they may be codes: 'brand'." in user.err
    user.gets("train ordered-logit rows.csv --category brand -o m.plm")
    assert "categories 'brand'" in user.err


RUN = "q1 Q0 d2 1 2.0 x\nq1 Q0 d1 2 1.0 x\nq2 Q0 d3 1 1.0 x\n"
QRELS = "q1 0 d1 1\nq1 0 d2 0\nq2 0 d3 2\n"


@pytest.mark.parametrize(
    ("run", "qrels"),
    [
        (RUN, "query-id\tcorpus-id\tscore\nq1\td1\t1\nq1\td2\t0\nq2\td3\t2\n"),
        (RUN, "Relevance,DocID,QueryID\n1,d1,q1\n0,d2,q1\n2,d3,q2\n"),
        (RUN, "q1\td1\t1\nq1\td2\t0\nq2\td3\t2\n"),
        ("q1\td2\t1\nq1\td1\t2\nq2\td3\t1\n", QRELS),
        ("q1 d1 0.1\nq1 d2 0.7\nq2 d3 0.2\n", QRELS),
        ("qid,pid,rank\nq1,d1,2\nq1,d2,1\nq2,d3,1\n", QRELS),
    ],
)
def test_runs_and_judgements_in_three_columns(user, run, qrels):
    expected = user.gets("evaluate --trec", write(RUN, "a.run"), write(QRELS, "a.qrels"))
    assert "reciprocal_rank,0.75" in expected
    assert user.gets("evaluate --trec", write(run, "b.run"), write(qrels, "b.qrels")) == expected


def test_rounds_that_start_anew_in_each_season(user, races):
    expected = user.gets(f"aggregate {write(races, 'clean.csv')} --method borda")
    write(races.select("item", "rank", season=2020 + pl.col("voter") // 7, round=pl.col("voter") % 7))
    assert user.run("aggregate rows.csv --group round") == 2
    assert "--group season,round" in user.err
    assert user.gets("aggregate rows.csv --method borda --group season,round") == expected


@pytest.mark.parametrize("tied", ["=2", "T2", "2="])
def test_a_tied_place(user, races, tied):
    expected = user.gets(f"aggregate {write(races.with_columns(pl.col('rank').replace(3, 2)), 'clean.csv')}")
    write(races.with_columns(pl.col("rank").cast(pl.String).replace({"2": tied, "3": tied})))
    assert user.gets("aggregate rows.csv") == expected


def test_a_starting_position_is_no_result(user, races):
    assert user.run(f"aggregate {write(races.rename({'rank': 'grid_position'}))}") == 2


def test_likes_in_words_are_not_dropped(user, races, rng):
    write(races.select(user="voter", item="item", feedback=rng.choice(["like", "dislike"], 80)))
    user.follows("train recommend rows.csv --model item-to-item --cv 0 -o m.plm", "--ignore")


@pytest.mark.parametrize(("scale", "code"), [(range(1, 6), 8), (range(1, 6), -1), (np.arange(-10, 10, 0.25), 99)])
def test_other_codes_for_no_answer_in_a_target(user, rng, scale, code):
    rows = pl.DataFrame(
        {"size": rng.normal(size=80), "target": [code] * 5 + rng.choice(scale, 75).tolist()}, strict=False
    )
    user.gets(f"train regress {write(rows[5:], 'clean.csv')} {LINEAR}")
    expected = user.gets("predict m.plm clean.csv")
    user.follows(f"train regress {write(rows)} {LINEAR}", "--na")
    assert user.gets("predict m.plm clean.csv") == expected


def test_the_least_distance_ranks_first(user):
    write("query,doc,score\n1,a,1\n", "qrels.csv")
    write("query,doc,distance\n1,a,0.1\n1,b,0.7\n")
    assert "reciprocal_rank,1.0" in user.gets("evaluate --trec rows.csv qrels.csv")
    write("query,doc,cost\n1,a,0.1\n1,b,0.7\n")
    assert user.run("evaluate --trec rows.csv qrels.csv") == 2
