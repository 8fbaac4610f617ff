"""Exported models in a real Solr, which `make solr` installs and names in PREFLEARN_SOLR. It listens on 127.0.0.1."""

import json
import os
import socket
import subprocess
import time
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from preflearn import InstanceRanker, Trees, export, load

from exported import SIZE, at_the_splits, engine_feature, neighbours, new_offers, offers, offset_in, predicted, train

CONFIG = """<config>
  <luceneMatchVersion>LATEST</luceneMatchVersion>
  <schemaFactory class="ClassicIndexSchemaFactory"/>
  <requestHandler name="/select" class="solr.SearchHandler"/>
  <queryParser name="ltr" class="org.apache.solr.ltr.search.LTRQParserPlugin"/>
</config>"""
SCHEMA = """<schema name="rows" version="1.7">
  <fieldType name="string" class="solr.StrField"/>
  <fieldType name="float" class="solr.FloatPointField"/>
  <field name="id" type="string"/>
  <dynamicField name="f*" type="float"/>
  <uniqueKey>id</uniqueKey>
</schema>"""


class Solr:
    def __init__(self, port):
        self.port = port

    def call(self, method, path, body=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, f"/solr/rows/{path}", body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        assert response.status == 200, content[:2000]
        return json.loads(content)

    def scores(self, path, rows):
        """Index the rows, define the features as the guide says, upload the file as it is, and rerank."""
        model = json.loads(path.read_text())
        fields = {feature["name"]: f"f{number}" for number, feature in enumerate(model["features"])}
        default = {} if model["class"].endswith("LinearModel") else {"defaultValue": "NaN"}
        kind = "org.apache.solr.ltr.feature.FieldValueFeature"
        features = [{"name": name, "class": kind, "params": {"field": fields[name], **default}} for name in fields]
        documents = [
            {"id": str(number)} | {field: engine_feature(name, row) for name, field in fields.items()}
            for number, row in enumerate(rows.rows(named=True))
        ]
        self.call("POST", "update", '{"delete": {"query": "*:*"}}')
        self.call("POST", "update?commit=true", json.dumps(documents))
        self.call("PUT", "schema/feature-store", json.dumps(features))
        try:
            self.call("PUT", "schema/model-store", path.read_bytes())
            query = {"q": "*:*", "rq": f"{{!ltr model={path.stem} reRankDocs={len(rows)}}}", "fl": "id,score"}
            found = self.call("POST", "select", json.dumps({"params": query | {"rows": len(rows)}}))
        finally:
            self.call("DELETE", f"schema/model-store/{path.stem}")
            self.call("DELETE", "schema/feature-store/_DEFAULT_")
        score_of = {int(document["id"]): document["score"] for document in found["response"]["docs"]}
        return np.array([score_of[number] for number in range(len(rows))])


@pytest.fixture(scope="module")
def solr(tmp_path_factory):
    if "PREFLEARN_SOLR" not in os.environ:
        pytest.skip("Run make solr.")
    prefix, home = Path(os.environ["PREFLEARN_SOLR"]).resolve(), tmp_path_factory.mktemp("solr")
    (home / "rows" / "conf").mkdir(parents=True)
    (home / "rows" / "core.properties").touch()
    (home / "rows" / "conf" / "solrconfig.xml").write_text(CONFIG)
    (home / "rows" / "conf" / "schema.xml").write_text(SCHEMA)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "SOLR_JAVA_HOME": prefix / "lib" / "jvm",
        "SOLR_HOST_BIND": "127.0.0.1",
        "SOLR_MODULES": "ltr",
        "SOLR_LOGS_DIR": home / "logs",
        "SOLR_PID_DIR": home,
    }
    command = [prefix / "bin" / "solr", "start", "-f", "--force", "--user-managed", "-p", str(port)]
    with subprocess.Popen([*command, "--solr-home", home], env=os.environ | settings) as process:
        try:
            server, deadline = Solr(port), time.monotonic() + 120
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(OSError, AssertionError):
                    server.call("GET", "select?q=*:*")
                    break
                time.sleep(0.5)
            assert process.poll() is None, "Solr did not start."
            yield server
        finally:
            process.terminate()


def within_reach(rows):
    """Solr adds 1e-6 to a threshold in float32, which skips many floats near 0. No file can put a split at those."""
    values, slack = rows.select(SIZE, "select", "scores").to_numpy().astype(np.float32), np.float32(1e-6)
    is_skipped = ((values - slack) + slack != values) & (np.abs(values) < 1e-4)
    return rows.filter(~is_skipped.any(axis=1))


def assert_solr_agrees(solr, model, rows, folder):
    offset = offset_in(export(model, folder / "ranker.json", "solr"))
    assert_allclose(solr.scores(folder / "ranker.json", rows) - offset, predicted(model, rows), atol=1e-5)


def test_a_linear_model_with_gaps_and_categories(solr, tmp_path):
    model = load(train(tmp_path, "-C", "1", "--cv", "0"))
    assert_solr_agrees(solr, model, new_offers().drop_nulls("select"), tmp_path)


def test_trees_take_the_same_side_at_every_split(solr, tmp_path):
    model = load(train(tmp_path, "--model", "trees", "--trees", "25", "--cv", "0"))
    assert_solr_agrees(solr, model, within_reach(at_the_splits(model, np.float32)), tmp_path)


def test_python_trees_send_gaps_their_own_way(solr, tmp_path):
    rows = offers().select(SIZE, "select", "scores")
    model = InstanceRanker(scorer=Trees(25)).fit(rows, offers()["grade"], offers()["group"])
    forest = model.scorer_.forest
    values = neighbours(forest.threshold[(forest.feature == 0) & (np.abs(forest.threshold) < 1e30)], np.float32)
    edges = rows.sample(len(values), with_replacement=True, seed=0).with_columns(pl.Series(SIZE, values))
    assert_solr_agrees(solr, model, pl.concat([new_offers().select(rows.columns), within_reach(edges)]), tmp_path)
