import socket

import pytest

from riemanninfer.storage.tracking import tracked


def test_an_error_from_mlflow_does_not_quote_its_password(monkeypatch, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with pytest.raises(ConnectionError, match=r"127\.0\.0\.1") as caught, tracked(str(tmp_path), "run", {}):
            pass
    assert "hunter2" not in str(caught.value) and caught.value.__suppress_context__
