"""Missing real data skips a test, except in CI."""

import pytest


@pytest.mark.parametrize(("required", "stop"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)])
def test_missing_data_fails_only_where_it_is_required(real_data, monkeypatch, required, stop):
    monkeypatch.setenv("LIGHTNING_DA_REQUIRE_DATA", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="needs real data: nowhere") as caught:
        real_data("nowhere")
    assert caught.type is stop
