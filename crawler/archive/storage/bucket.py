"""A WARC_STORE on S3. Credentials, region and endpoint come from the AWS_* settings, or are found as AWS's tools do."""

import base64
import hashlib
import io
import logging
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import botocore.config
import botocore.session
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    ConfigNotFound,
    ConfigParseError,
    NoCredentialsError,
    ParamValidationError,
    PartialCredentialsError,
    ProfileNotFound,
)
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError

from crawler.archive.faults import Unreadable
from crawler.config import Config
from crawler.errors import BadInput, CrawlError
from crawler.text import printable, without_credentials
from crawler.warc.records import digest_of

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

logger = logging.getLogger(__name__)
logging.getLogger("botocore").setLevel(logging.WARNING)  # its debug lines hold the session token

_PART = 8 * 2**20
_MAX_PARTS = 10_000
_NOT_S3 = (ResponseParserError, KeyError)  # the answer is no XML, or lacks a field
_FAULTS = (BotoCoreError, ClientError, HTTPError, OSError, ValueError, *_NOT_S3)
_MISCONFIGURED = (
    ConfigNotFound, ConfigParseError, NoCredentialsError, ParamValidationError, PartialCredentialsError,
    ProfileNotFound, ValueError, *_NOT_S3,
)  # fmt: skip
# These come with a status of 4xx, yet no setting is to blame.
_PASSING = ("RequestTimeout", "RequestTimeTooSkewed", "OperationAborted")
_OF_ONE_OBJECT = ("AccessDenied", "InvalidObjectState", "KMS.")


class Bucket:
    """Uploads files to one bucket and prefix, and reads them back."""

    def __init__(self, url: str, config: Config) -> None:
        self.url = url.rstrip("/")
        self._bucket, _, prefix = f"{self.url}/".removeprefix("s3://").partition("/")
        self._prefix = prefix.lstrip("/")
        self._config = config

    def _connect(self, patience: float, attempts: int) -> Any:
        """`patience` limits a silence, never a whole transfer, so that a slow line is no fault."""
        config, variable = self._config, os.environ.get
        verify = config.aws_verify
        options = botocore.config.Config(
            connect_timeout=patience / 3,
            read_timeout=patience,
            retries={"mode": "standard", "total_max_attempts": attempts},
            # Many providers refuse botocore's own checksums, which come as a trailer. All take Content-MD5.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        return botocore.session.Session().create_client(
            "s3",
            region_name=config.aws_region_name or variable("AWS_REGION") or None,
            endpoint_url=config.aws_endpoint_url or variable("AWS_ENDPOINT") or None,
            aws_access_key_id=config.aws_access_key_id or None,
            aws_secret_access_key=config.aws_secret_access_key or None,
            aws_session_token=config.aws_session_token or None,
            verify={"": None, "true": None, "1": None, "false": False, "0": False}.get(verify.lower(), verify),
            config=options,
        )

    @cached_property
    def _client(self) -> Any:
        return self._connect(patience=45, attempts=3)

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + name}

    def check(self) -> None:
        """Try whether the bucket takes uploads, and raise BadInput if not. One that is out of reach gets a warning.

        An upload is begun and given up. That takes no right to list or delete, and leaves no object to be locked.
        """
        probe = self._object("write-check")
        try:
            with closing(self._connect(patience=10, attempts=1)) as client:
                upload = client.create_multipart_upload(**probe)["UploadId"]
                with suppress(*_FAULTS):
                    client.abort_multipart_upload(**probe, UploadId=upload)
        except _FAULTS as error:
            if _is_refusal(error):
                raise BadInput(f"WARC_STORE: cannot write to {self.url}: {_cause(error)}") from None
            logger.warning("cannot reach %s: %s; files stay on the disk until it answers", self.url, _cause(error))

    def upload(self, path: Path) -> None:
        """Upload a file, and return only when the object has been read back and found equal."""
        try:
            with path.open("rb") as file:
                wanted = _digest(file)
                size = file.tell()
                file.seek(0)
                if size > _PART:
                    self._put_in_parts(self._object(path.name), file, max(_PART, size // _MAX_PARTS + 1))
                else:
                    self._client.put_object(**self._object(path.name), **_body(file.read()))
        except _FAULTS as error:
            raise CrawlError(f"cannot upload {path.name} to {self.url}: {_cause(error)}") from None
        with self.open(path.name) as copy:
            if _digest(copy) != wanted:
                self.discard(path.name)
                raise CrawlError(f"{self.url}/{path.name} reads back different from what was sent")

    def _put_in_parts(self, target: dict[str, str], file: IO[bytes], part_size: int) -> None:
        upload = target | {"UploadId": self._client.create_multipart_upload(**target)["UploadId"]}
        try:
            parts = [
                {"PartNumber": n, "ETag": self._client.upload_part(**upload, PartNumber=n, **_body(data))["ETag"]}
                for n, data in enumerate(iter(partial(file.read, part_size), b""), 1)
            ]
            self._client.complete_multipart_upload(**upload, MultipartUpload={"Parts": parts})
        except _FAULTS:
            with suppress(*_FAULTS):
                self._client.abort_multipart_upload(**upload)
            raise

    def discard(self, name: str) -> None:
        """Remove a damaged object, if the credentials allow it."""
        with suppress(*_FAULTS):
            self._client.delete_object(**self._object(name))

    def open(self, name: str, offset: int = 0, length: int | None = None) -> io.BufferedReader:
        """Open an object, or a range of it, as a stream.

        This and the stream raise FileNotFoundError, Unreadable, or CrawlError for a fault of the whole bucket.
        """
        pieces = self._pieces(name, offset, None if length is None else offset + length)
        return io.BufferedReader(_Stream(next(pieces, b""), pieces))

    def _pieces(self, name: str, at: int, end: int | None) -> Iterator[bytes]:
        """A download that breaks off goes on where it was, as long as it gets further each time."""
        while at != end:
            began = at
            span = {"Range": f"bytes={at}-{'' if end is None else end - 1}"} if at or end else {}
            try:
                with closing(self._client.get_object(**self._object(name), **span)["Body"]) as body:
                    for piece in body.iter_chunks(2**18):
                        at += len(piece)
                        yield piece
                return
            except _FAULTS as error:
                if _code(error) == "InvalidRange":  # the object ends before this offset
                    return
                if _code(error) == "NoSuchKey":
                    raise FileNotFoundError(f"{name} is not in {self.url}") from None
                if at == began:
                    fault = Unreadable if _code(error).startswith(_OF_ONE_OBJECT) else CrawlError
                    raise fault(f"cannot read {self.url}/{name}: {_cause(error)}") from None


class _Stream(io.RawIOBase):
    def __init__(self, first: bytes, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._rest = memoryview(first)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        view = memoryview(buffer)
        count = min(len(view), len(self._rest))
        view[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


def _body(data: bytes) -> dict[str, Any]:
    """A bucket with Object Lock refuses a body without a checksum. Unlike bytes, a stream is sent in timed blocks."""
    checksum = hashlib.md5(data, usedforsecurity=False).digest()
    return {"Body": io.BytesIO(data), "ContentMD5": base64.b64encode(checksum).decode()}


def _digest(file: IO[bytes]) -> bytes:
    return digest_of(iter(partial(file.read, 2**20), b""))


def _code(error: Exception) -> str:
    return str(error.response.get("Error", {}).get("Code", "")) if isinstance(error, ClientError) else ""


def _is_refusal(error: Exception) -> bool:
    if isinstance(error, ClientError):
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        return status < 500 and status not in (408, 429) and _code(error) not in _PASSING
    return isinstance(error, _MISCONFIGURED) or "CERTIFICATE_VERIFY_FAILED" in str(error)


def _cause(error: Exception) -> str:
    text = "the endpoint does not answer like S3" if isinstance(error, _NOT_S3) else str(error)
    if isinstance(error, ClientError):
        text = f"{_code(error)}: {error.response.get('Error', {}).get('Message') or 'no cause is given'}"
    return printable(without_credentials(" ".join(text.split()))[:400])
