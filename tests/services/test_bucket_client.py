"""`Bucket` alone, on SeaweedFS: refusals, rights, Object Lock, TLS and broken transfers."""

import os
import re
import secrets
import ssl

import pytest
import trustme
from support.crawl import config_of
from support.web import response

from crawler.archive.faults import Unreadable
from crawler.archive.storage.bucket import Bucket
from crawler.errors import BadInput, CrawlError

BIG = os.urandom(9 * 2**20)  # goes up in two parts


@pytest.fixture
def connect(s3, bucket, monkeypatch):
    def connect(url=bucket.url, port=None, settings=None, **variables):
        for name, value in (s3.variables(port) | {"no_proxy": "*"} | variables).items():
            monkeypatch.setenv(name, str(value)) if value else monkeypatch.delenv(name, raising=False)
        return Bucket(url, config_of(**settings or {}))

    return connect


@pytest.fixture
def file(tmp_path):
    def write(data):
        (tmp_path / "a.warc.gz").write_bytes(data)
        return tmp_path / "a.warc.gz"

    return write


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"url": "s3://misspelt/crawl", "AWS_ACCESS_KEY_ID": "no-list"}, "NoSuchBucket|AccessDenied"),
        ({"AWS_ACCESS_KEY_ID": "unknown"}, "InvalidAccessKeyId"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": "read-only"}, "AccessDenied"),
        ({"AWS_SECRET_ACCESS_KEY": None}, "AWS_SECRET_ACCESS_KEY"),
        ({"AWS_PROFILE": "misspelt"}, "misspelt"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "endpoint"),
    ],
)
def test_the_check_names_what_is_wrong(connect, given, cause):
    with pytest.raises(BadInput, match=cause):
        connect(**given).check()


def test_the_check_needs_no_listing_and_leaves_nothing(connect, s3, bucket, caplog):
    connect(AWS_ACCESS_KEY_ID="no-list").check()
    assert not caplog.text and not bucket.names()
    assert not s3.client.list_multipart_uploads(Bucket="archive").get("Uploads")


def test_a_bucket_out_of_reach_is_only_a_warning(connect, s3, relay, serve, caplog):
    way, busy = relay(s3.port), serve(default=response(status=503))
    way.cut()
    connect(port=way.port).check()
    connect(AWS_ENDPOINT_URL=busy.origin).check()
    assert caplog.text.count("cannot reach s3://archive/") == 2


def test_a_profile_gives_the_keys_and_the_endpoint(connect, s3, bucket, file, tmp_path):
    lines = [f"aws_access_key_id={s3.KEY}", f"aws_secret_access_key={s3.SECRET}", "region=us-east-1"]
    (tmp_path / "config").write_text("\n".join(["[profile a]", f"endpoint_url=http://127.0.0.1:{s3.port}", *lines]))
    unset = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"])
    connect(AWS_CONFIG_FILE=tmp_path / "config", AWS_PROFILE="a", **unset).upload(file(b"x"))
    assert bucket.read("a.warc.gz") == b"x"


@pytest.mark.parametrize(("data", "puts"), [(b"", 1), (b"small", 1), (BIG, 2)], ids=["empty", "small", "in parts"])
def test_every_body_has_the_checksum_that_object_lock_asks_for(connect, s3, relay, file, data, puts):
    name, way, sent = f"locked-{secrets.token_hex(4)}", relay(s3.port), []
    s3.client.create_bucket(Bucket=name, ObjectLockEnabledForBucket=True)
    lock = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}}
    s3.client.put_object_lock_configuration(Bucket=name, ObjectLockConfiguration=lock)
    way.alter = lambda data: sent.append(data) or data
    locked = connect(f"s3://{name}", way.port)
    locked.check()
    locked.upload(file(data))
    heads = re.findall(rb"PUT /locked.*?\r\n\r\n", b"".join(sent), re.DOTALL)
    assert [b"Content-MD5" in head for head in heads] == [True] * puts
    assert [each["Key"] for each in s3.client.list_object_versions(Bucket=name)["Versions"]] == ["a.warc.gz"]


def test_ranges(connect, bucket):
    bucket.put("a", b"0123456789")
    spans = [(0, None), (3, None), (0, 2), (8, 5), (10, 1), (4, 0)]
    read = connect().open
    assert [read("a", *span).read() for span in spans] == [b"0123456789", b"3456789", b"01", b"89", b"", b""]


def test_a_download_that_breaks_off_goes_on(connect, s3, bucket, relay):
    bucket.put("a", BIG)
    way = relay(s3.port)
    with connect(port=way.port).open("a") as stream:
        start = stream.read(1000)
        way.cut()
        way.up = True
        assert start + stream.read() == BIG


def refusal(status, code):
    return response(f"<Error><Code>{code}</Code><Message>No.</Message></Error>", status=status, media="text/xml")


def test_a_fault_of_one_object_is_told_from_one_of_the_bucket(connect, serve):
    glacier, no_bucket = serve(default=refusal(403, "InvalidObjectState")), serve(default=refusal(404, "NoSuchBucket"))
    for given, fault in [
        ({}, FileNotFoundError),
        ({"AWS_ACCESS_KEY_ID": "write-only"}, Unreadable),
        ({"AWS_ENDPOINT_URL": glacier.origin}, Unreadable),
        ({"AWS_ENDPOINT_URL": no_bucket.origin}, CrawlError),
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, CrawlError),
    ]:
        with pytest.raises(fault) as caught:
            connect(**given).open("missing")
        assert caught.type is fault, given


def test_a_web_site_is_no_endpoint(connect, serve):
    with pytest.raises(BadInput, match="does not answer like S3"):
        connect(AWS_ENDPOINT_URL=serve(default=response("<html></html>")).origin).check()


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_a_private_authority(connect, serve, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(pem := str(tmp_path / "ca.pem"))
    where = {"AWS_ENDPOINT_URL": serve(default=response("data"), tls=context).origin}
    with pytest.raises(BadInput, match="CERTIFICATE_VERIFY_FAILED"):
        connect(**where).check()
    for verify in (pem, False):
        assert connect(settings={"AWS_VERIFY": verify}, **where).open("a").read() == b"data"
    assert connect(AWS_CA_BUNDLE=pem, **where).open("a").read() == b"data"
