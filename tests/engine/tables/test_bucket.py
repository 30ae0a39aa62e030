"""What S3 may answer and MinIO never does, from a stand-in that holds one object."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from lakes import put, refusal, rows_found

from booteval.tables import storage


class OneObject(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        url, key, content = urlsplit(self.path), self.server.key, self.server.content
        prefix = parse_qs(url.query).get("prefix", [""])[0]
        if not url.path.startswith("/lake"):
            self.answer(400, b"<Error><Code>InvalidBucketName</Code><Message>Not valid</Message></Error>")
        elif self.server.is_fenced and not (prefix.startswith("t/") or unquote(url.path) == f"/lake/{key}"):
            self.answer(403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>")
        elif "list-type" in url.query:
            item = f"<Contents><Key>{key}</Key><Size>{len(content)}</Size></Contents>" * key.startswith(
                prefix
            )
            self.answer(
                200,
                f"<ListBucketResult><KeyCount>{len(item[:1])}</KeyCount>{item}</ListBucketResult>".encode(),
            )
        elif unquote(url.path) != f"/lake/{key}":
            self.answer(404, b"")
        elif self.command == "GET" and self.server.is_archived:
            message = b"<Message>The operation is not valid for the object's storage class</Message>"
            self.answer(403, b"<Error><Code>InvalidObjectState</Code>%s</Error>" % message)
        else:
            first, last = map(int, self.headers.get("Range", f"=0-{len(content)}").split("=")[1].split("-"))
            self.answer(200, content[first : last + 1])

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """It is served over TLS, with a certificate of its own."""
    certificate, key = tmp_path / "own authority.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=s3 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), OneObject) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.key, server.is_archived, server.is_fenced = "t/a.parquet", False, False
        server.content = put(tmp_path / "a.parquet", [1] * 40).read_bytes()
        settings = {
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": "only for this test",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"https://127.0.0.1:{server.server_port}",
            "AWS_CA_BUNDLE": str(certificate),
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(storage, "PAUSES", ())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_authority_in_aws_ca_bundle_is_trusted(bucket, monkeypatch):
    assert rows_found("s3://lake/t/") == (40, 40)
    monkeypatch.delenv("AWS_CA_BUNDLE")
    error = refusal(rows_found, "s3://lake/t/")
    assert (error.code, "AWS_CA_BUNDLE" in error.detail) == ("unreadable_source", True), error.detail


@pytest.mark.parametrize("key", ["t//a.parquet", "t/day=1//a.parquet"])
def test_a_key_with_an_empty_step_is_named(bucket, key):
    bucket.key = key
    for url in ("s3://lake/t/", f"s3://lake/{key}"):
        error = refusal(rows_found, url)
        assert (error.code, key in error.detail) == ("unreadable_source", True), error.detail


def test_an_archived_object_and_a_mistyped_bucket_are_no_outage(bucket):
    assert refusal(rows_found, "s3://Lake_/t/").code == "unreadable_source"
    bucket.is_archived = True
    error = refusal(rows_found, "s3://lake/t/")
    assert (error.code, "archived" in error.detail) == ("unreadable_source", True), error.detail


def test_the_right_to_list_one_prefix_is_enough(bucket):
    bucket.is_fenced = True
    for url in ("s3://lake/t/", "s3://lake/t", "s3://lake/t/*.parquet", "s3://lake/t/a.parquet"):
        assert rows_found(url) == (40, 40)
    assert "ACCESS_DENIED" in refusal(rows_found, "s3://lake/other/").detail
    bucket.key = "t/_delta_log/0.json"
    assert "Delta table" in refusal(rows_found, "s3://lake/t/").detail
