"""Text through the command line: words alone, and with embeddings. Set PREFLEARN_CACHE to embed each text once."""

import itertools
import json
import tempfile
from contextlib import chdir, contextmanager

import numpy as np
import polars as pl
from scipy import stats

from benchmarks.harness import Unavailable, benchmark, command, data, say
from preflearn._utils.errors import InputError
from preflearn.metrics import ndcg
from preflearn.preprocessing import Reranker, WordMatcher
from preflearn.tables import Features, Layered, Pairs, TableModel
from preflearn.text import TextEmbedder

BODY = "--match question,body --ignore title"
BOTH = "--match question,body --match question,title"


FILLER = [
    "Having said all that, I would add that this really matters.",
    "I could go on about it for quite a while.",
    "Make of that what you will.",
    "In any case, those are my two cents.",
    "It is hard to overstate how true this is.",
    "Needless to say, much more could be written.",
    "Please take a moment to let that sink in.",
    "So there you have it, plain and simple.",
]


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
    is_first = pl.col("strict_winner") == "a"
    pairs = with_texts(pairs.drop_nulls("strict_winner"), items).join(items.select("topic", "debate").unique(), "topic")
    pairs = pairs.select(
        "debate", chosen=pl.when(is_first).then("a").otherwise("b"), rejected=pl.when(is_first).then("b").otherwise("a")
    )
    fold = pairs["debate"].rank("dense") % 4
    titles = read("layered", "ep_titles", "test")["text"].str.to_lowercase() + "."
    for embed, control in itertools.product((False, True), repeat=2):
        model = TableModel(
            Pairs(group="debate", control_length=control), model="linear", features=Features(embed=embed)
        )
        rows = []
        for number in range(4):
            test = pairs.filter(fold == number)
            found = model.fit(pairs.filter(fold != number)).evaluate(test).to_dict()
            turned = [share_turned(model, test[::10], filler) for filler in (None, FILLER[:1], FILLER, titles)]
            rows.append(
                [found["metrics"]["accuracy"], found["longer wins"]["accuracy"], *found["length"].values(), *turned]
            )
        figures = "accuracy {:.3f}, longer wins {:.3f}; where longer won {:.2f}, elsewhere {:.2f}; correlation {:.2f}; "
        figures += "turned by itself {:.0%}, one sentence {:.0%}, several {:.0%}, patent titles {:.0%}"
        say(f"{embed=}, {control=}: " + figures.format(*np.average(rows, axis=0, weights=np.bincount(fold))))


def share_turned(model, pairs, filler):
    """Pad each rejected text, with itself or with filler, until it is a fifth longer than the chosen one."""
    rng = np.random.default_rng(0)
    padded = []
    for chosen, rejected in pairs.select("chosen", "rejected").rows():
        text = rejected
        while text == rejected or len(text) < 1.2 * len(chosen):
            text += " " + (rejected if filler is None else filler[int(rng.integers(len(filler)))])
        padded.append(text)
    chosen, rejected, padded = (model.predict(list(texts)) for texts in (pairs["chosen"], pairs["rejected"], padded))
    return np.mean((padded > chosen)[chosen > rejected])


@benchmark
def text_answers():
    """QA-Feedback (development part): five folds by question, ties kept in training"""
    items, pairs = (read("text_pairs", "qa_feedback_dev", name) for name in ("items", "pairs"))
    pairs = pairs.with_columns(prompt=pl.col("a").replace_strict(items["item"], items["question"]))
    for flags in ("--embed", ""):
        accuracy_by_fold(with_texts(pairs, items), flags)


def cranfield(all_flags, reranker=None):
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
    if reranker is not None:
        show("the cross-encoder alone", Reranker(reranker).fit().transform(rows["question"], rows["body"]))
    for flags in all_flags:
        show(flags, np.concatenate([scores("rank", flags, table.filter(~held), table.filter(held)) for held in folds]))


@benchmark
def text_cranfield():
    """Cranfield: reorder BM25's top 100, five folds by query; NDCG@10 among them, linear gain, empty queries 0"""
    cranfield([f"{BOTH} --embed", f"{BODY} --embed", BODY])


@benchmark
def text_reranker():
    """The same, with a cross-encoder. It needs the extra transformers"""
    reranker = "cross-encoder/ms-marco-MiniLM-L6-v2"
    cranfield([f"{flags} --embed --cross-encoder {reranker}" for flags in (BODY, BOTH)], reranker)


@benchmark
def text_encoders():
    """The largest difference from sentence-transformers' own vectors, on titles and on long abstracts"""
    from sentence_transformers import SentenceTransformer

    docs = read("ltr", "cranfield", "docs").drop_nulls()
    texts = [*docs["title"][:20], *docs.sort(pl.col("text").str.len_chars())["text"][-5:]]
    names = [
        f"sentence-transformers/{name}"
        for name in ("all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2")
    ]
    for name in (None, *names, "intfloat/e5-small-v2"):
        prompts = {"query": "query: ", "document": "passage: "} if name and "e5" in name else None
        ours = (TextEmbedder() if name is None else TextEmbedder(name, prompts=prompts)).fit()
        theirs = SentenceTransformer(name or names[0], prompts=prompts)
        errors = [
            np.abs(ours.transform(texts, role) - encode(texts, normalize_embeddings=True)).max()
            for role, encode in (("query", theirs.encode_query), ("document", theirs.encode_document))
        ]
        say(f"{name or 'the default'}: {max(errors):.1e}")


@benchmark
def text_routes():
    """European patent titles with their classes and sections as parents; words alone"""
    train, test = (read("layered", "ep_titles", part).drop("id") for part in ("train", "test"))
    labels = pl.concat([train, test]).select(
        pl.concat_list("primary", pl.col("secondary").str.split("|").fill_null([]))
    )
    labels = set(labels.to_series().explode())
    parents = {label: label[:3] for label in labels} | {label[:3]: label[0] for label in labels}
    model = TableModel(Layered(parents=parents), model="linear", features=Features(text="text")).fit(train)
    found = model.evaluate(test).to_dict()
    say(f"accepted without parents: {model.predict_table(test, accept=0.8)['accepted'].mean():.1%}; {found['routes']}")
    say({name: round(value, 3) for name, value in found["metrics"].items() if "accuracy" in name})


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
