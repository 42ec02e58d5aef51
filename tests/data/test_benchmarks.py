"""The catalogue, and downloads from a server on loopback."""

import io
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from scipy.io import savemat

from lightning_da import Benchmark, InputError
from lightning_da.data.benchmarks import download
from lightning_da.data.benchmarks.catalogue import BENCHMARKS, RemoteFile

ROWS = np.arange(24, dtype=np.float32).reshape(6, 4)


def published_file():
    content = io.BytesIO()
    savemat(content, {"resnet50_features": ROWS[:, :, None, None], "labels": np.array([[0, 1, 2, 0, 1, 2]])})
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        answer = server.script[min(server.requests, len(server.script) - 1)]
        server.requests += 1
        if isinstance(answer, tuple):
            self.send_response(answer[0])
            self.send_header("Retry-After", answer[1])
            self.end_headers()
            return
        if isinstance(answer, int):
            self.send_error(answer)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(server.content)))
        self.end_headers()
        self.wfile.write({"good": server.content, "cut": server.content[:99], "wrong": server.content[::-1]}[answer])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves all of ImageCLEF's files. ``server.script`` lists its answers; the last one repeats."""
    if shutil.which("git") is None:
        pytest.skip("needs git, the reference for the checksum")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.content, httpd.script, httpd.requests = published_file(), ["good"], 0
        blob_id = subprocess.check_output(["git", "hash-object", "--stdin"], input=httpd.content).decode().strip()
        files = BENCHMARKS["imageclef"].files["resnet50"]
        for domain, remote in list(files.items()):
            address = f"http://127.0.0.1:{httpd.server_port}/{remote.name}"
            monkeypatch.setitem(files, domain, RemoteFile(address, blob_id))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("LIGHTNING_DA_OFFLINE")
        monkeypatch.delenv("LIGHTNING_DA_DATA", raising=False)
        httpd.waits = []
        monkeypatch.setattr("time.sleep", httpd.waits.append)
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def cached(tmp_path):
    return sorted(path.name for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.suffix != ".lock")


def test_a_user_without_data_gets_it_once(server, cli, tmp_path):
    first = cli("+experiment=imageclef", "model=nn")
    assert "Downloading imageclef-c-resnet50-noft.mat" in first.err
    assert (len(first.results["runs"]), first.results["mean_accuracy"]) == (6, 100)
    cli("+experiment=imageclef", "model=nn", folder="again")
    assert server.requests == len(cached(tmp_path)) == 3


def test_a_download_that_was_damaged_later_is_named(server, tmp_path):
    Benchmark("imageclef").domain("pascal")
    (path,) = (tmp_path / "cache").rglob("*.mat")
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match=rf"{path.name} is not the published file.*Delete it"):
        Benchmark("imageclef").domain("pascal")


def test_failed_transfers_are_retried(server):
    server.script = [503, "cut", "good"]
    np.testing.assert_array_equal(Benchmark("imageclef").domain("pascal").rows, ROWS)


@pytest.mark.parametrize(
    ("answer", "requests", "reason"), [(404, 1, "answered 404"), ("cut", 3, "cut off"), ("wrong", 3, "its checksum is")]
)
def test_a_failure_leaves_nothing_and_names_the_files_and_their_place(server, tmp_path, answer, requests, reason):
    server.script = [answer]
    with pytest.raises(InputError, match=reason) as caught:
        Benchmark("imageclef", source="caltech", target="pascal").domain("pascal")
    for part in (
        tmp_path / "cache/imageclef/resnet50",
        "imageclef-c-resnet50-noft.mat",
        "imageclef-p-resnet50-noft.mat",
        "The built-in demo, `python -m lightning_da`, needs none",
    ):
        assert str(part) in str(caught.value)
    assert "imageclef-i-" not in str(caught.value)
    assert (server.requests, cached(tmp_path)) == (requests, [])


def test_the_wait_that_a_server_asks_for_is_honoured_unless_it_is_long(server):
    server.script = [(429, "5"), (503, "7"), "good"]
    np.testing.assert_array_equal(Benchmark("imageclef").domain("pascal").rows, ROWS)
    assert server.waits == [5, 7]
    server.script = [(429, "3600")]
    with pytest.raises(InputError, match="answered 429, and asks to be tried again in 3600 seconds"):
        Benchmark("imageclef").domain("caltech")
    assert server.waits == [5, 7]


def test_offline_asks_no_server(server, monkeypatch):
    monkeypatch.setenv("LIGHTNING_DA_OFFLINE", "1")
    with pytest.raises(InputError, match="LIGHTNING_DA_OFFLINE forbids"):
        Benchmark("imageclef").domain("pascal")
    assert server.requests == 0


def test_concurrent_jobs_share_one_download(server):
    with ThreadPoolExecutor(4) as pool:
        domains = list(pool.map(lambda _: Benchmark("imageclef").domain("pascal"), range(4)))
    assert (server.requests, [len(domain) for domain in domains]) == (1, [6] * 4)


@pytest.mark.parametrize(
    ("benchmark_name", "features", "domain", "path"),
    [
        ("office31", "resnet50", "dslr", "samples/office-D-resnet50-noft.mat"),
        ("office_caltech10", "decaf6", "dslr", "office_caltech10/decaf6/dslr.mat"),
        ("office_caltech10", "decaf6", "webcam", "office_caltech10/decaf6/webcam.mat"),
        ("office_caltech10", "surf", "caltech", "office_caltech10/surf/Caltech10_SURF_L10.mat"),
        *(("office10", "surf", n, f"office_caltech10/surf/{n}_SURF_L10.mat") for n in ("amazon", "dslr", "webcam")),
    ],
)
def test_the_pinned_checksums_are_those_of_the_real_files(real_data, benchmark_name, features, domain, path):
    assert download.git_blob_id(real_data(path)) == BENCHMARKS[benchmark_name].files[features][domain].blob_id


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, "amazon-webcam dslr-webcam webcam-dslr amazon-dslr dslr-amazon webcam-amazon"),
        ({"source": "dslr"}, "dslr-amazon dslr-webcam"),
        ({"target": "dslr"}, "webcam-dslr amazon-dslr"),
        ({"source": ["amazon", "dslr"]}, "amazon+dslr-webcam"),
        ({"source": "others"}, "dslr+webcam-amazon amazon+webcam-dslr amazon+dslr-webcam"),
    ],
)
def test_task_selection(selection, expected):
    assert [task.name for task in Benchmark("office31", **selection).tasks()] == expected.split()
