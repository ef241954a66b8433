"""Models and reports in an object store."""

import multiprocessing
import os
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from rarebag import evaluate, load


class Store(BaseHTTPRequestHandler):
    """Just enough of S3 to put and fetch an object."""

    objects: dict[str, bytes] = {}

    def answer(self, status, body=b"", whole=b"", **headers):
        self.send_response(status)
        for name, value in (headers | {"etag": f'"{zlib.crc32(whole)}"', "content-length": len(body)}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_POST(self):
        self.answer(200, b"<Started><UploadId>1</UploadId></Started>")

    def do_DELETE(self):
        self.answer(204)

    def do_PUT(self):
        self.objects[self.path] = self.rfile.read(int(self.headers["content-length"]))
        self.answer(200)

    def do_HEAD(self):
        whole = self.objects.get(self.path, b"")
        self.answer(200 if whole else 404, whole, whole)

    def do_GET(self):
        whole, (first, last) = self.objects[self.path], map(int, self.headers["range"][6:].split("-"))
        self.answer(206, whole[first : last + 1], whole, content_range=f"bytes {first}-{last}/{len(whole)}")


@pytest.fixture
def store(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Store.objects
        server.shutdown()


def score(X):
    return load("s3://bucket/model.rbag").predict_proba(X)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_model_and_its_report_go_to_a_store_and_a_fork_reads_it_too(store, model, payments):
    X, y = payments
    model.save("s3://bucket/model.rbag")
    evaluate(model, X, y).save("s3://bucket/report.html")
    assert store["/bucket/report.html"].endswith(b"</html>")
    np.testing.assert_array_equal(score(X), model.predict_proba(X))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(score, [X]).get(120), model.predict_proba(X))
    with pytest.raises(FileNotFoundError, match="s3://bucket/absent.rbag"):
        load("s3://bucket/absent.rbag")
