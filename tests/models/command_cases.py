"""Models as the command line stores them, and the made-up files that they are trained on."""

import json

import numpy as np
import polars as pl

from models.library_cases import CLASSES, GAMES, GRADE, GRADES, PAIRS, POOLS, RANKS, ROWS, UTILITY, VALUES, WORDS, X

_SKIP = "--ignore colour --ignore note --ignore day --ignore price"
_POOLS = "--target merit --group panel --id who"
_PAIRS = "--items items.csv --id who --first home --second away --target result"

# For each file: the task and data, the other options of `train`, and further options that `predict` is run with.
CASES = {
    "rank": (
        "rank rank.csv",
        f"{_POOLS} --weight w --group-weight gw --category zip --text note --negative unjudged -C 2 "
        "--loss squared_hinge --solver newton --tol 0.0001 --max-iter 99 --jobs 1 --seed 3",
        ["--top 2 --explain 2", "--trec"],
    ),
    "rank-one-list": ("rank rank.csv", f"--target merit --single-group --negative grade --no-scale {_SKIP} -C 1", []),
    "rank-clicks": (
        "rank select.csv",
        f"--target hired --group panel --position place --click-rule skip_above --position-bias 0.5 {_SKIP} -C 1",
        [],
    ),
    "rank-clicks-learned": ("rank select.csv", f"--target hired --group panel --position place {_SKIP} -C 1", []),
    "rank-dense": ("rank dense.txt", "--kernel poly --degree 2 --gamma 0.2 --components 8 -C 1", ["--top 1"]),
    "rank-sparse": ("rank sparse.txt", "--equal-groups --model linear", ["--top 1 --explain 1"]),
    "select": ("select select.csv", "--target hired --group panel --id who --mapping domination -C 1", ["--top 2"]),
    "select-committee": (
        "select select.csv",
        "--target hired --group panel --id who --time day --committee --chunk-size 2 --experts 2 "
        "--rule min_position --selection closest -C 1",
        ["--top 1"],
    ),
    "pairs": ("pairs votes.csv", f"{_PAIRS} --weight w --kernel rbf --components 8", ["--top 3"]),
    "pairs-gp": ("pairs votes.csv", f"{_PAIRS} --model gp --ard --inducing 4 {_SKIP}", ["--top 3"]),
    "pairs-text": ("pairs texts.jsonl", "-C 1", []),
    "label-rank": ("label-rank ranks.csv", "--target oak,elm,fir --id who --coding one_vs_one -C 1", ["--top 2"]),
    "label-rank-orderings": ("label-rank orderings.csv", "--target liking -C 1", []),
    "label-rank-sets": ("label-rank tags.csv", "--target tags -C 1", []),
    "label-rank-gp": ("label-rank orderings.csv", f"--target liking --model gp --inducing 3 {_SKIP}", ["--top 1"]),
    "classify": ("classify classes.csv", "--target kind --id who --text note --coding random -C 1", ["--top 2"]),
    "classify-gp": ("classify classes.csv", f"--target kind --model gp --inducing 3 {_SKIP}", ["--top 1"]),
    "multilabel": ("multilabel tags.csv", "--target tags --id who -C 1", ["--top 1 --explain 1"]),
    "multilabel-columns": ("multilabel flags.csv", "--target has_* --loss logistic -C 1", []),
    "ordinal": ("ordinal grades.csv", "--target verdict --order low,mid,high --arcs adjacent --text note", ["--top 1"]),
    "ordinal-targets": ("ordinal targets.csv", "--target taste,smell -C 1", []),
    "regress": ("regress values.csv", "--target yield --epsilon 0.5 --ignore cost --id who -C 1", ["--explain 2"]),
    "regress-targets": ("regress values.csv", "--target yield,cost --kernel rbf --components 6 -C 1", []),
    "layered": ("layered layers.csv", "--target main --secondary also --scheme ordinal --arcs all -C 1", ["--top 2"]),
    "recommend": (
        "recommend ratings.csv",
        "--user who --item film --target stars --feedback ordinal --factors 2 --seed 1",
        ["--top 2"],
    ),
    "recommend-implicit": ("recommend ratings.csv", "--user who --item film --factors 2 --loss hinge", ["--top 2"]),
    # Since format 2
    "rank-auto": ("rank dense.txt", "--model auto --metric ndcg@3 --cv 2", ["--top 1"]),
    "rank-trees": (
        "rank rank.csv",
        f"{_POOLS} --negative grade --model trees --trees 4 --increasing a",
        ["--explain 1"],
    ),
    "rank-match": ("rank search.csv", "--target merit --group query --text note --match query,note -C 1", ["--top 1"]),
    "select-chances": ("select select.csv", "--target hired --group panel --id who", ["--probabilities"]),
    "pairs-prompts": ("pairs prompts.jsonl", "--match question,chosen", ["--probabilities"]),
    "classify-chances": (
        "classify classes.csv",
        "--target kind --text note --words phrases --model linear",
        ["--probabilities"],
    ),
    "recommend-item-to-item": ("recommend ratings.csv", "--user who --item film --model item-to-item", ["--top 2"]),
    "choice": ("choice trips.csv", "--target taken --group trip --option mode --person who", ["--shares"]),
    "choice-wide": ("choice wide.csv", "--target taken", []),
    "ordered-logit": ("ordered-logit grades.csv", "--target verdict --order low,mid,high --columns a,member", []),
    "leaderboard": ("leaderboard games.csv", "--home --ties davidson", []),
    "leaderboard-time": ("leaderboard games.csv", "--time day", []),
    "leaderboard-plain": ("leaderboard games.csv", "--alpha 0.5", []),
    "leaderboard-clusters": ("leaderboard games.csv", "--cluster day", []),
    "leaderboard-time-home": ("leaderboard games.csv", "--time day --home", []),
    "races": ("leaderboard rank.csv", "--group panel --item who --item zip --points merit", []),
    "races-time": ("leaderboard select.csv", "--group panel --item place --points hired --time panel", []),
    "classify-parents": (
        "classify classes.csv",
        "--target kind --columns a,member --parents tree.csv --model linear",
        ["--accept 0.6"],
    ),
    "pairs-length": ("pairs texts.jsonl", "--control-length -C 1", []),
    "rank-dates": ("rank dated.csv", "--target merit --group panel --dates day-first --decimal ,", ["--top 1"]),
    "choice-segments": ("choice trips.csv", "--target taken --group trip --person who --segments 2 --alpha 1", []),
    "choice-price": (
        "choice trips.csv",
        "--target taken --group trip --option mode --ignore who --price fare --reference car",
        ["--shares", "--top 1"],
    ),
    "choice-individual": (
        "choice panel.csv",
        "--target taken --group trip --option mode --person who --tastes individual --decreasing fare --max-rounds 20",
        ["--shares"],
    ),
    "choice-ranks": ("choice places.csv", "--target place --group trip --option mode --answers ranks", []),
    "recommend-auto": ("recommend ratings.csv", "--user who --item film --target stars --model auto", ["--top 2"]),
    "recommend-graded": ("recommend ratings.csv", "--user who --item film --target stars --factors 2", ["--top 2"]),
    "recommend-numbers": ("recommend seen.csv", "--user who --item film --time day --factors 2", ["--top 2"]),
    "pairs-text-trees": ("pairs texts.jsonl", "--model trees --trees 3", []),
}
_TASKS = {
    "rank": ("rank rank.csv", f"{_POOLS} --negative grade --ignore w --ignore gw", ["--top 2"]),
    "select": ("select select.csv", "--target hired --group panel --id who", ["--top 2"]),
    "pairs": ("pairs votes.csv", _PAIRS, ["--top 3"]),
    "label-rank": ("label-rank ranks.csv", "--target oak,elm,fir --id who", ["--top 2"]),
    "classify": ("classify classes.csv", "--target kind --id who", ["--top 2"]),
    "multilabel": ("multilabel tags.csv", "--target tags --id who", ["--top 2"]),
    "ordinal": ("ordinal grades.csv", "--target verdict --order low,mid,high --id who", ["--top 1"]),
    "regress": ("regress values.csv", "--target yield --ignore cost --id who", []),
    "layered": ("layered layers.csv", "--target main --secondary also --id who", ["--top 2"]),
}
_KINDS = {
    "linear": "--model linear",
    "kernel": "--kernel rbf --components 8",
    "trees": "--model trees --trees 3",
    "auto": "--model auto --cv 2",
}
CASES |= {
    f"{task}-as-{kind}": (task_and_data, f"{options} {flags}", extras)
    for task, (task_and_data, options, extras) in _TASKS.items()
    for kind, flags in _KINDS.items()
}
ASK = "ask items.csv --id who --ignore note --answers answers.csv"
ASK_JUDGES = "ask items.csv --id who --ignore note --answers judged.csv"


def training(name):
    task_and_data, options, _ = CASES[name]
    if task_and_data.startswith("leaderboard"):
        return f"{task_and_data} {options} --save {name}.plm"
    return f"train {task_and_data} {options} -o {name}.plm"


def commands(name):
    """Return the commands whose output is stored with a model."""
    task_and_data, options, extras = CASES[name]
    data = task_and_data.split()[1]
    rows, items = ("items.csv", "--items items.csv") if "--items" in options else (data, "")
    predictions = [f"predict {name}.plm {rows} {extra}" for extra in ["", *extras]]
    return [
        line.strip() for line in [*predictions, *(f"evaluate {name}.plm {data} {items} {f}" for f in ("", "--json"))]
    ]


def frame(name):
    """Return the rows that a program would give a loaded model."""
    task_and_data, options, _ = CASES[name]
    return pl.read_csv("items.csv" if "--items" in options else task_and_data.split()[1], infer_schema=False)


def _cycle(*cells):
    return [cells[row % len(cells)] for row in ROWS]


def data_files():
    """Return each file's text. The cells are awkward on purpose, since their reading is part of a stored model."""
    notes = np.array(["Dull, slowly fading", "a fair café; so-so", "Shining WINNERS 東京"])[GRADE]
    features = pl.DataFrame(
        {
            "who": [f"p{row}" for row in ROWS],
            "a": X[:, 0],
            "b": [["", "NA", "?", "n/a", "-"][row // 10] if row % 10 == 3 else str(X[row, 1].round(2)) for row in ROWS],
            "price": _cycle("$1,200.50", "(35)", "12%", "−4", "1 000", "7e2", "£8"),
            "day": _cycle("2024-01-31", "2024/2/3 14:30", "5 Mar 2024", "2024-04-01T06:00:00+02:00", "25/12/2023", ""),
            "member": _cycle("yes", "No", "TRUE", "f", "y"),
            "colour": _cycle("Dark  Red", "dark red", "blue", " BLUE", "none", "grün", "grün"),
            "note": notes,
        }
    )
    trees, marks = np.array(["oak", "elm", "fir"]), RANKS[:, :3].argsort(axis=1)
    targets = {
        "items": {},
        "rank": {
            "merit": np.where(ROWS == 7, -1, GRADE),
            "panel": POOLS,
            "w": 1 + ROWS % 2,
            "gw": 1 + POOLS % 3,
            "zip": _cycle("010", "20", "30", "20", "010"),
        },
        "select": {
            "hired": np.where(GRADE == 2, "yes", "no"),
            "panel": POOLS,
            "place": 1 + ROWS % 6,
            "day": [f"2024-03-{20 - pool}" for pool in POOLS],
        },
        "ranks": dict(zip(trees, 1 + marks.argsort(axis=1).T, strict=True)),
        "orderings": {"liking": [">".join(row) for row in trees[marks]]},
        "tags": {"tags": ["|".join(trees[row <= 2]) for row in RANKS[:, :3]]},
        "flags": {f"has_{tree}": (UTILITY[:, j] > 0) * 1 for j, tree in enumerate(trees)},
        "classes": {"kind": CLASSES},
        "grades": {"verdict": WORDS},
        "targets": {"taste": GRADES[:, 0], "smell": GRADES[:, 1]},
        "values": {"yield": VALUES[:, 0].round(1), "cost": VALUES[:, 1].round(1)},
        "layers": {"main": trees[marks[:, 0]], "also": np.where(ROWS % 3, trees[marks[:, 1]], "")},
    }
    tables = {
        name: features.with_columns(pl.Series(column, values) for column, values in columns.items())
        for name, columns in targets.items()
    }
    sides = np.where(np.arange(len(PAIRS))[:, None] % 2, PAIRS, PAIRS[:, ::-1])
    tables["votes"] = pl.DataFrame(
        [(f"p{a}", f"p{b}", 0.5 if row == 4 else float(row % 2), 1 + row % 3) for row, (a, b) in enumerate(sides)],
        schema=["home", "away", "result", "w"],
        orient="row",
    )
    tables["ratings"] = pl.DataFrame({"who": _cycle(*"stuvwxy"), "film": ROWS * 5 % 11, "stars": GRADE + 1})
    tables["search"] = pl.DataFrame(
        {"query": [f"shining café {pool}" for pool in POOLS], "note": notes, "merit": GRADE}
    )
    modes, taken = ["bus", "car", "rail"], UTILITY[:, 1].reshape(-1, 3).argmax(axis=1)
    trips = {"trip": ROWS // 3, "who": ROWS // 6, "mode": _cycle(*modes), "fare": X[:, 2]}
    tables["trips"] = pl.DataFrame(trips | {"taken": 1 * (taken.repeat(3) == ROWS % 3)})
    waves = (tables["trips"].with_columns(pl.col("trip") + 100 * wave, who=ROWS // 12 + 4 * wave) for wave in range(3))
    tables["panel"] = pl.concat(waves)
    fares = pl.DataFrame(X[:, 2].reshape(-1, 3), [f"fare_{mode}" for mode in modes])
    tables["wide"] = fares.with_columns(taken=np.array(modes)[taken])
    days = [f"2024-05-{1 + row // 2:02}" for row in ROWS]
    tables["games"] = pl.DataFrame({"home": GAMES[:, 0], "away": GAMES[:, 1], "result": GRADE / 2, "day": days})
    tables["places"] = tables["trips"].select("trip", "mode", "fare", place=pl.col("fare").rank().over("trip"))
    tables["places"][[0, 1], "place"] = tables["places"]["place"][[1, 0]].to_list()
    tables["seen"] = pl.DataFrame({"who": ROWS % 7, "film": ROWS * 5 % 11, "day": days})
    dated = {"day": [f"{1 + row % 28:02}/{1 + row % 12:02}/2024" for row in ROWS], "cost": _cycle("1,5", "2,250", "7")}
    tables["dated"] = pl.DataFrame(dated | {"a": ROWS % 5, "merit": GRADE, "panel": POOLS})
    tables["tree"] = pl.DataFrame({"label": list("abcd"), "parent": list("xxyy")})
    files = {f"{name}.csv": table.write_csv() for name, table in tables.items()}
    files["dense.txt"] = _svmlight([enumerate(row.round(2), 1) for row in X])
    files["sparse.txt"] = _svmlight(
        [[(1, X[row, 0]), (2, 50 * row), *((10 + 5 * row + j, 1 + j) for j in range(6))] for row in ROWS]
    )
    texts = [{"chosen": f"Why? {notes[a]} indeed", "rejected": f"Why? {notes[b]}"} for a, b in PAIRS]
    files["texts.jsonl"] = "".join(json.dumps(pair) + "\n" for pair in texts)
    prompts = [
        {"question": f"Which café, {a}?", "chosen": f"{notes[a]} indeed", "rejected": notes[b]} for a, b in PAIRS
    ]
    files["prompts.jsonl"] = "".join(json.dumps(pair) + "\n" for pair in prompts)
    return files


def _svmlight(rows):
    cells = (" ".join(f"{index}:{value}" for index, value in row) for row in rows)
    return "".join(f"{GRADE[row]} qid:{POOLS[row] + 1} {text}\n" for row, text in enumerate(cells))
