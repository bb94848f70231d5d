"""Real servers on 127.0.0.1, from the programs that .ci/install-services installs. A missing one is a failure."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import botocore.config
import botocore.session
import psycopg
from botocore.exceptions import BotoCoreError, ClientError

from support.crawl import clean_environment, read_warcs, wait_for
from support.web import free_port

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLS = Path(os.environ.get("SERVICE_TOOLS") or _CACHE / "warc-crawler")


def tool(name):
    folders = [TOOLS / "conda/bin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    assert found, f"{name} is missing: run .ci/install-services"
    return found


def call(name, *words, expect=0, timeout=300, **options):
    done = subprocess.run([tool(name), *map(str, words)], capture_output=True, text=True, timeout=timeout, **options)
    assert expect in (None, done.returncode), f"{name} exited with {done.returncode}: {done.stdout}{done.stderr}"
    return done


def daemon(stack, folder, name, *words, **variables):
    """Runs until the stack closes. Its log is in the folder."""
    with (folder / f"{name}.log").open("ab") as log:
        argv = [tool(name), *map(str, words)]
        process = subprocess.Popen(argv, stdout=log, stderr=log, cwd=folder, env=clean_environment() | variables)
    stack.callback(process.wait)
    stack.callback(process.kill)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class PostgresServer:
    PASSWORD = "pg-dummy-Pa55"

    def __init__(self, stack):
        self.port = free_port()
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crawler-pg-")))
        self._as = {"cwd": self._folder}
        (self._folder / "password").write_text(self.PASSWORD)
        if os.getuid() == 0:  # which the server refuses to run as
            shutil.chown(self._folder, "postgres")
            self._as["user"] = "postgres"
        options = "-D db -A scram-sha-256 --pwfile=password -U crawler -E UTF8 --locale=C --no-sync"
        call("initdb", *options.split(), **self._as)
        stack.callback(self.crash)
        self.start()

    def start(self):
        if not (self._folder / "db/postmaster.pid").exists():
            options = f"-h 127.0.0.1 -p {self.port} -k {self._folder} -c fsync=off"  # no test cuts its power
            call("pg_ctl", "-D", "db", "-l", "log", "-w", "-o", options, "start", **self._as)

    @property
    def pid(self):
        return int((self._folder / "db/postmaster.pid").read_text().split()[0])

    def crash(self):
        call("pg_ctl", "-D", "db", "-m", "immediate", "-w", "stop", expect=None, **self._as)

    def new_database(self):
        server, name = f"postgresql://crawler:{self.PASSWORD}@127.0.0.1:{self.port}", f"crawl_{secrets.token_hex(4)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def drop_database(self, url):
        """Its hundreds of files are slow to delete once they have reached the disk."""
        server, _, name = url.rpartition("/")
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def standby(self, stack):
        """Starts a read-only copy, and returns its port."""
        name, port = f"standby{secrets.token_hex(4)}", free_port()
        source = f"postgresql://crawler:{self.PASSWORD}@127.0.0.1:{self.port}"
        call("pg_basebackup", "-d", source, "-D", name, "-R", "--checkpoint=fast", "--no-sync", **self._as)
        stack.callback(call, "pg_ctl", "-D", name, "-m", "immediate", "-w", "stop", **self._as)
        options = f"-h 127.0.0.1 -p {port} -k {self._folder} -c fsync=off"
        call("pg_ctl", "-D", name, "-l", f"{name}.log", "-w", "-o", options, "start", **self._as)
        return port

    def pooler(self, stack, **settings):
        """Starts PgBouncer before this server, and returns its port."""
        port = free_port()
        (self._folder / "users").write_text(f'"crawler" "{self.PASSWORD}"\n')
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_file": "users"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={self.port}", "[pgbouncer]", "auth_type = scram-sha-256"]
        (self._folder / f"{port}.ini").write_text("\n".join([*lines, *(f"{k} = {v}" for k, v in settings.items()), ""]))
        daemon(stack, self._folder, "pgbouncer", *(["-u", "postgres"] if "user" in self._as else []), f"{port}.ini")
        wait_for(lambda: _listening(port))
        return port


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class S3Server:
    KEY, SECRET = "dummy-key", "s3-dummy-Secret"

    def __init__(self, stack, folder):
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = ports["s3.port"]
        # A key's name is that of its rights. They all have the same secret.
        rights = {self.KEY: ["Admin", "Read", "Write", "List"], "no-list": ["Read", "Write"], "read-only": ["Read"]}
        rights["write-only"] = ["Write"]
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": self.SECRET}], "actions": actions}
            for key, actions in rights.items()
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        options = (
            "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -filer -s3 -s3.port.iceberg=0"
            " -s3.config=s3.json -master.volumeSizeLimitMB=256 -volume.max=40 -volume.preStopSeconds=0"
        )
        words = [*options.split(), f"-dir={folder}", *(f"-{name}={port}" for name, port in ports.items())]
        # Growing several volumes at once stalls a new server's writes for 15 seconds.
        daemon(stack, folder, "weed", *words, WEED_MASTER_VOLUME_GROWTH_COPY_1="1")
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            aws_access_key_id=self.KEY,
            aws_secret_access_key=self.SECRET,
            config=botocore.config.Config(proxies={}, retries={"total_max_attempts": 1}),
        )
        wait_for(self._takes_objects, 90)  # the first object makes the bucket

    def _takes_objects(self):
        with suppress(BotoCoreError, ClientError):
            return self.client.put_object(Bucket="archive", Key="probe", Body=b"x")

    def variables(self, port=None):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": self.KEY,
            "AWS_SECRET_ACCESS_KEY": self.SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }


class Prefix:
    """One test's part of the bucket."""

    def __init__(self, server, scratch):
        self._prefix, self._client, self._scratch = f"crawls/{secrets.token_hex(4)}/", server.client, scratch
        self.url = f"s3://archive/{self._prefix[:-1]}"

    def names(self, end=""):
        found = self._client.list_objects_v2(Bucket="archive", Prefix=self._prefix).get("Contents", [])
        return sorted(each["Key"].removeprefix(self._prefix) for each in found if each["Key"].endswith(end))

    def read(self, name):
        return self._client.get_object(Bucket="archive", Key=self._prefix + name)["Body"].read()

    def put(self, name, data):
        self._client.put_object(Bucket="archive", Key=self._prefix + name, Body=data)

    def delete(self, name):
        self._client.delete_object(Bucket="archive", Key=self._prefix + name)

    def records(self):
        names = self.names(".warc.gz")
        for name in names:
            (self._scratch / name).write_bytes(self.read(name))
            call("gzip", "-t", self._scratch / name)
        return read_warcs(self._scratch / name for name in names)
