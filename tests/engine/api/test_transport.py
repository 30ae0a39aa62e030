"""Headers and authorities that the client refuses. tests/service/test_celery.py uses good ones."""

import pytest

import booteval


@pytest.mark.parametrize(
    "headers",
    [
        {"X Team": "s3cret"},
        {"X": "s3cret\r\nY: 1"},
        {"X": "s3creté"},
        {"X": 1},
        {"Prefer": "s3cret"},
        {"authorization": "s3cret"},
    ],
)
def test_a_header_that_cannot_be_sent_is_refused_without_its_value(headers):
    with pytest.raises(booteval.InputError) as caught:
        booteval.Client(api_key="key", headers=headers)
    assert caught.value.code == "invalid_header"
    assert "s3cret" not in str(caught.value)


def test_a_line_without_a_colon_is_refused(monkeypatch):
    monkeypatch.setenv("BOOTEVAL_HEADERS", "X-Team=ml")
    with pytest.raises(booteval.InputError, match="Name: value"):
        booteval.Client()


@pytest.mark.parametrize(("file", "cause"), [("missing.pem", "No such file"), (__file__, "no certificate")])
def test_a_bad_authority_is_named(file, cause):
    with pytest.raises(booteval.InputError, match=cause):
        booteval.Client(ca_file=file)
