"""CLIP's download, from a stand-in for the Hub on loopback."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, file_download
from open_clip import factory

from ocl3dss_ros import InputError
from ocl3dss_ros.networks import downloads
from ocl3dss_ros.networks.clip_models import loading, open_clip_model

WEIGHTS = bytes(3_000_000)
STALL = 1_000_000


class Hub(BaseHTTPRequestHandler):
    """It sends the first megabyte, and the rest only once the server's `go` is set."""

    def do_HEAD(self):
        self.send_response(200 if self.path.endswith(".safetensors") else 404)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", "weights")
        self.send_header("Content-Length", str(len(WEIGHTS)))
        self.end_headers()

    def do_GET(self):
        if "Range" in self.headers or not self.path.endswith(".safetensors"):
            self.server.go.wait(60)
            return
        self.do_HEAD()
        self.wfile.write(WEIGHTS[:STALL])
        self.server.go.wait(60)
        self.wfile.write(WEIGHTS[STALL:])


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.go = Event()
        server.handle_error = lambda *_: None  # Its client hangs up.
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "DOWNLOAD_CHUNK_SIZE": STALL // 10,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloads, "_REPORT_PERIOD", 0)
        yield server
        server.go.set()
        server.shutdown()


def test_a_download_shows_its_progress_ends_when_it_stalls_and_works_again(
    hub, monkeypatch, tmp_path
):
    def report(text):
        said.append(text)
        if "1 of 3 MB" in text:
            is_reported.set()

    def load():
        with loading("camera_model", "clip"):
            open_clip_model("camera_model", "clip", "ViT-B-16", "", report)

    def fetch(*arguments, **options):
        raise InputError(f"fetched {download(*arguments, **options)}")

    said, is_reported, download = [], Event(), factory.download_pretrained
    with monkeypatch.context() as impatient:
        impatient.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.15)
        clock = SimpleNamespace(sleep=lambda _: is_reported.wait(10))  # Between the Hub's tries.
        impatient.setattr(file_download, "time", clock)
        with pytest.raises(InputError, match=r"download of timm/.* stopped at 1 of 3 MB.* again"):
            load()
    assert said[-1].startswith("downloading timm/") and said[-1].endswith(": 1 of 3 MB…")
    hub.go.set()
    monkeypatch.setattr(factory, "download_pretrained", fetch)  # The file is no model.
    with pytest.raises(InputError, match="fetched"):
        load()
    (file,) = tmp_path.glob("*/snapshots/*/*.safetensors")
    assert file.read_bytes() == WEIGHTS
