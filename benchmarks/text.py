"""Text through the command line: words alone, and with embeddings. Set PREFLEARN_CACHE to embed each text once."""

import json
import tempfile
from contextlib import chdir, contextmanager

import numpy as np
import polars as pl
from scipy import stats

from benchmarks.harness import Unavailable, benchmark, command, data, say
from preflearn._utils.errors import InputError
from preflearn.metrics import ndcg
from preflearn.preprocessing import WordMatcher
from preflearn.text import TextEmbedder


def read(*parts):
    return pl.read_csv(data(*parts[:-1], f"{parts[-1]}.csv.gz"), infer_schema_length=None)


@contextmanager
def trained(task, flags, train, test, items=None):
    """Work in a folder that holds model.plm and test.parquet. The model is linear, unless the flags name a kind."""
    kind = "" if "--model" in flags else "--model linear"
    try:
        TextEmbedder().fit()
    except InputError as error:
        raise Unavailable(error) from None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, table in {"train": train, "test": test, "items": items}.items():
            if table is not None:
                table.write_parquet(f"{name}.parquet")
        command(f"train {task} train.parquet {flags} {kind} -o model.plm")
        yield


def evaluation(*arguments):
    with trained(*arguments):
        return json.loads(command("evaluate model.plm test.parquet --json"))


def scores(*arguments):
    with trained(*arguments):
        command("predict model.plm test.parquet -o scores.parquet")
        return pl.read_parquet("scores.parquet")["score"].to_numpy()


def with_texts(pairs, items):
    return pairs.with_columns(pl.col("a", "b").replace_strict(items["item"], items["text"]))


def accuracy_by_fold(pairs, flags):
    """Pool the decided pairs of all folds."""
    results = [
        evaluation("pairs", f"--first a --second b {flags}", pairs.filter(pairs["fold"] != fold), test)
        for (fold,), test in pairs.group_by("fold")
    ]
    counts = [one["counts"]["comparisons"] - one["counts"]["ties"] for one in results]
    ours = np.average([one["metrics"]["accuracy"] for one in results], weights=counts)
    longer = np.average([one["longer wins"]["accuracy"] for one in results], weights=counts)
    say(f"{flags or 'words alone'}: accuracy {ours:.4f}; longer wins {longer:.4f}")


@benchmark
def text_humour():
    """Humour: the training votes; Spearman's correlation with the best-worst scores of the test texts"""
    items, votes = read("text_pairs", "humour", "items"), read("text_pairs", "humour", "votes").filter(split="train")
    known, test = items.filter(split="train").select("item", "text"), items.filter(split="test")
    for flags in ("--embed --model auto", "--embed", ""):
        found = scores("pairs", f"--items items.parquet --text text {flags}", votes, test.select("text"), known)
        say(f"{flags or 'words alone'}: {stats.spearmanr(found, test['bws_score']).statistic:.4f}")


@benchmark
def text_arguments():
    """UKPConvArg1, strict pairs: four folds of four whole debates"""
    items, pairs = (read("text_pairs", "ukpconvarg1", name) for name in ("items", "pairs"))
    pairs = pairs.drop_nulls("strict_winner").select(
        "a", "b", winner="strict_winner", debate=pl.col("a").replace_strict(items["item"], items["debate"])
    )
    pairs = with_texts(pairs, items).with_columns(fold=pl.col("debate").rank("dense") % 4)
    for flags in ("--group debate --embed", "--group debate"):
        accuracy_by_fold(pairs, flags)


@benchmark
def text_answers():
    """QA-Feedback (development part): five folds by question, ties kept in training"""
    items, pairs = (read("text_pairs", "qa_feedback_dev", name) for name in ("items", "pairs"))
    pairs = pairs.with_columns(prompt=pl.col("a").replace_strict(items["item"], items["question"]))
    for flags in ("--embed", ""):
        accuracy_by_fold(with_texts(pairs, items), flags)


@benchmark
def text_cranfield():
    """Cranfield: reorder BM25's top 100, five folds by query; NDCG@10 among them, linear gain, empty queries 0"""
    docs, queries, qrels = (read("ltr", "cranfield", name) for name in ("docs", "queries", "qrels"))
    docs = docs.select("doc", "title", body=pl.col("text").fill_null(""))
    rows = queries.rename({"text": "question"}).join(docs, how="cross")
    bm25 = WordMatcher().fit(docs["body"]).transform(rows["question"], rows["body"])[:, 0]
    rows = rows.with_columns(bm25=bm25).filter(pl.col("bm25").rank("ordinal", descending=True).over("query") <= 100)
    rows = rows.join(qrels.drop("code"), on=["query", "doc"], how="left").fill_null(0).sort("fold", "query", "doc")

    def show(name, found):
        per_query = ndcg(rows["relevance"], found, groups=rows["query"], k=10, gain="linear", per_group=True)
        say(f"{name}: {np.nansum(list(per_query.values())) / len(queries):.4f}")

    show("BM25", rows["bm25"])
    table = rows.select("query", "question", "title", "body", "relevance")
    folds = [rows["fold"] == fold for fold in rows["fold"].unique().sort()]
    body = "--match question,body --ignore title"
    for flags in ("--match question,body --match question,title --embed", f"{body} --embed", body):
        show(flags, np.concatenate([scores("rank", flags, table.filter(~held), table.filter(held)) for held in folds]))


def categories(task, flags, folder, columns, sizes=(None, None)):
    train, test = (
        read(*folder, part).select("text", *columns)[:n] for part, n in zip(("train", "test"), sizes, strict=True)
    )
    for embed in ("--embed", ""):
        found = evaluation(task, f"--text text {flags} {embed}", train, test)["metrics"]
        say(f"{embed or 'words alone'}: " + ", ".join(f"{name} {value:.4f}" for name, value in found.items()))


@benchmark
def text_titles():
    """European patent titles, primary and secondary subclasses"""
    categories("layered", "--secondary secondary", ("layered", "ep_titles"), ("primary", "secondary"))


@benchmark
def text_arxiv():
    """arXiv, the first 4,000 training and 2,000 test documents"""
    categories("layered", "--secondary secondary", ("layered", "arxiv"), ("primary", "secondary"), (4000, 2000))


@benchmark
def text_abstracts():
    """US patent abstracts and their subclasses"""
    categories("multilabel", "--target labels", ("multilabel", "uspto_abstracts"), ("labels",))
