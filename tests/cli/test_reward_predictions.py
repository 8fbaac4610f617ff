"""A reward model ranks the answers to each prompt apart."""

import polars as pl
import pytest

ANSWERS = ["No idea about {}.", "Gladly, here is {}.", "Go away.", "I refuse {}."]


@pytest.fixture
def answers(cli):
    prompts = [f"Explain topic {number}" for number in range(12)]
    chosen = [f"Gladly, here is {number}." for number in range(12)]
    rejected = ["No idea about it.", "Go away.", "I refuse it."] * 4
    pl.DataFrame({"question": prompts, "chosen": chosen, "rejected": rejected}).write_csv("pairs.csv")
    cli("train pairs pairs.csv --match question,chosen -C 1 -o m.plm")
    rows = [(f"Explain {topic}", answer.format(topic)) for topic in ("tea", "rice", "jam") for answer in ANSWERS]
    return pl.DataFrame(rows, ["question", "answer"], orient="row")


def test_the_best_answer_to_each_prompt_is_named(cli, answers):
    answers.write_csv("new.csv")
    best = cli("predict m.plm new.csv --top 1")
    assert best.column("question", str) == ["Explain tea", "Explain rice", "Explain jam"]
    assert best.column("row", int) == [2, 6, 10]
    assert best.column("answer", str) == ["Gladly, here is tea.", "Gladly, here is rice.", "Gladly, here is jam."]
    assert sorted(cli("predict m.plm new.csv").column("rank", int)) == sorted([1, 2, 3, 4] * 3)


def test_another_group_or_an_id_is_used_where_there_is_one(cli, answers):
    answers.with_columns(batch=pl.Series(["x"] * 8 + ["y"] * 4)).write_csv("new.csv")
    assert len(cli("predict m.plm new.csv --top 1 --group batch").column("row")) == 2
    answers.with_row_index("id", 100).write_csv("new.csv")
    assert cli("predict m.plm new.csv --top 1").column("id", int) == [101, 105, 109]


def test_texts_without_a_prompt_form_one_list(cli, answers):
    answers.head(4).drop("question").write_csv("new.csv")
    assert cli("predict m.plm new.csv --top 1").column("row", int) == [2]
    answers.head(8).with_columns(question=pl.Series([None] * 4 + ["Explain rice"] * 4)).write_csv("new.csv")
    assert cli("predict m.plm new.csv --top 1").column("row", int) == [2, 6]
