"""deploy/, before a real Kubernetes control plane, Compose and systemd. There is no kubelet: a test plays its part."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from support.crawl import ROOT, clean_environment, wait_for
from support.job import ended, once, pages, per_url, site
from support.services import call, daemon, free_ports

from crawler.commands.crawl import STOP_DEADLINE

DEPLOY = ROOT / "deploy"
DAY = 86400


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    etcd, peer, port = free_ports(3)
    key = rsa.generate_private_key(65537, 2048)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    (folder / "key").write_bytes(key.private_bytes(*pem))
    token = secrets.token_hex(16)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "certs/apiserver.crt")}
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
    }
    (path := folder / "config").write_text(json.dumps(config))
    clients, peers = f"http://127.0.0.1:{etcd}", f"http://127.0.0.1:{peer}"
    commands = [
        f"etcd --data-dir=etcd --listen-client-urls={clients} --advertise-client-urls={clients}"
        f" --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}",
        f"kube-apiserver --etcd-servers={clients} --secure-port={port} --bind-address=127.0.0.1"
        " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens"
        " --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer=test"
        " --service-cluster-ip-range=10.0.0.0/24",
    ]
    with ExitStack() as stack:
        for command in commands:
            daemon(stack, folder, *command.split())
        ready = ["kubectl", f"--kubeconfig={path}", f"--cache-dir={folder}/cache", "get", "--raw=/readyz"]
        wait_for(lambda: call(*ready, expect=None).stdout == "ok", 120)
        options = (
            "--kubeconfig=config --secure-port=0 --leader-elect=false --controllers=job,serviceaccount,ephemeral-volume"
        )
        daemon(stack, folder, "kube-controller-manager", *options.split())
        yield path


class Namespace:
    """One that admits only pods of the restricted standard."""

    def __init__(self, kubeconfig):
        name = f"test-{secrets.token_hex(4)}"
        self._options = [f"--kubeconfig={kubeconfig}", f"--cache-dir={kubeconfig.parent}/cache", f"--namespace={name}"]
        self.kubectl("create", "namespace", name)
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("warn", "enforce")]
        self.kubectl("label", "namespace", name, *levels)

    def kubectl(self, *words, **options):
        return call("kubectl", *self._options, *words, **options)

    def get(self, what):
        return json.loads(self.kubectl("get", what, "-o", "json").stdout)

    def apply(self, folder, **options):
        return self.kubectl(
            "apply", "--server-side", "-k", folder, "--validate=strict", "--warnings-as-errors", **options
        )

    def start_job(self, count):
        wait_for(lambda: self.get("serviceaccounts")["items"], 60)
        self.kubectl("create", "job", "now", "--from=cronjob/crawler")
        return self.await_pods(count)

    def await_pods(self, count):
        wait_for(lambda: len(self.get("pods")["items"]) == count, 90)
        return self.get("pods")["items"]

    def fail(self, pod, status, evicted=False):
        container = {"name": "crawler", "state": {"terminated": {"exitCode": status}}}
        container |= {"image": "x", "imageID": "x", "ready": False, "restartCount": 0}
        conditions = [{"type": "DisruptionTarget", "status": "True"}] if evicted else []
        patch = json.dumps({"status": {"phase": "Failed", "containerStatuses": [container], "conditions": conditions}})
        self.kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "--type=merge", "-p", patch)

    def environment(self, pod):
        """The variables that a kubelet would give the container."""
        found, [container] = {}, pod["spec"]["containers"]
        secret = self.kubectl("get", "secret/crawler-secrets", "-o", _DECODED).stdout
        secret = dict(line.split("=", 1) for line in secret.splitlines())
        for source in container["envFrom"]:
            found |= secret if "secretRef" in source else self.get(f"cm/{source['configMapRef']['name']}")["data"]
        for each in container["env"]:
            source = each.get("valueFrom", {})
            if "secretKeyRef" in source:
                found[each["name"]] = secret[source["secretKeyRef"]["key"]]
            elif "fieldRef" in source:
                part, key = re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", source["fieldRef"]["fieldPath"]).groups()
                found[each["name"]] = pod["metadata"][part][key]
            else:
                found[each["name"]] = re.sub(r"\$\((\w+)\)", lambda name: found[name[1]], each["value"])
        return found


_DECODED = 'go-template={{range $name, $value := .data}}{{$name}}={{base64decode $value}}{{"\\n"}}{{end}}'


@pytest.fixture
def namespace(kubeconfig):
    return Namespace(kubeconfig)


@pytest.mark.parametrize("variant", ["base", "browser", "sharded"])
def test_the_manifests_are_accepted_and_their_times_fit(namespace, variant):
    namespace.apply(DEPLOY / "kubernetes" / variant)
    cron = namespace.get("cronjob/crawler")["spec"]
    job = cron["jobTemplate"]["spec"]
    pod = job["template"]["spec"]
    [container] = pod["containers"]
    settings = namespace.get(f"cm/{container['envFrom'][0]['configMapRef']['name']}")["data"]
    assert re.fullmatch(r"\d+ \d+ \* \* \*", cron["schedule"])
    assert int(settings["CRAWLER_CLOSESPIDER_TIMEOUT"]) < job["activeDeadlineSeconds"]
    assert job["activeDeadlineSeconds"] + cron["startingDeadlineSeconds"] < DAY
    assert pod["terminationGracePeriodSeconds"] > STOP_DEADLINE
    assert job["podReplacementPolicy"] == "Failed"
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert f"USER {pod['securityContext']['runAsUser']}:" in (ROOT / "Dockerfile").read_text()
    assert len(namespace.get("pvc")["items"]) == (variant != "sharded")


def test_a_long_seed_list_is_applied(namespace, tmp_path):
    copy = Path(shutil.copytree(DEPLOY / "kubernetes/base", tmp_path / "base"))
    seeds = "".join(f"https://example.org/{n:09}\n" for n in range(33_000))
    (copy / "seeds.txt").write_text(seeds)
    namespace.apply(copy)
    assert seeds in [each["data"].get("seeds.txt") for each in namespace.get("configmaps")["items"]]


def test_the_server_does_refuse_an_unrestricted_pod(namespace, tmp_path):
    copy = Path(shutil.copytree(DEPLOY / "kubernetes/base", tmp_path / "base"))
    manifest = copy / "cronjob.yaml"
    manifest.write_text(manifest.read_text().replace("drop: [ALL]", "drop: []"))
    assert "PodSecurity" in namespace.apply(copy, expect=1).stderr


@pytest.mark.parametrize(("variant", "count"), [("base", 1), ("sharded", 3)])
def test_an_evicted_pod_is_retried_and_status_2_is_not(namespace, variant, count):
    namespace.apply(DEPLOY / "kubernetes" / variant)
    namespace.fail(namespace.start_job(count)[0], 143, evicted=True)
    pods = namespace.await_pods(count + 1)
    assert not namespace.get("job/now")["status"].get("failed")
    namespace.fail(next(pod for pod in pods if pod["status"]["phase"] == "Pending"), 2)
    wait_for(lambda: "PodFailurePolicy" in json.dumps(namespace.get("job/now")["status"]))


def test_the_pods_of_the_indexed_job_make_one_crawl(namespace, new_job, state_url, s3, bucket, tmp_path):
    answers = pages(*(site(n, 3) for n in range(3)))
    job = new_job(answers)
    copy = Path(shutil.copytree(DEPLOY / "kubernetes", tmp_path / "kubernetes"))
    shutil.copy(job.crawl.seeds, copy / "base/seeds.txt")
    values = s3.variables() | {"CRAWLER_STATE_URL": state_url, "CRAWLER_WARC_STORE": bucket.url}
    values |= {"CRAWLER_DOWNLOAD_DELAY": 0, "http_proxy": job.web.origin, "no_proxy": "127.0.0.1"}
    literals = [f"--from-literal={name}={value}" for name, value in values.items()]
    namespace.kubectl("create", "secret", "generic", "crawler-secrets", *literals)
    namespace.apply(copy / "sharded")

    shards = []
    for pod in namespace.start_job(3):
        (config := tmp_path / pod["metadata"]["name"]).mkdir()
        mounted = next(volume["configMap"]["name"] for volume in pod["spec"]["volumes"] if volume["name"] == "config")
        for name, text in namespace.get(f"cm/{mounted}")["data"].items():
            (config / name).write_text(text)
        environment = clean_environment() | namespace.environment(pod)
        shards.append(environment["CRAWLER_CRAWL_SHARD"])
        argv = [sys.executable, "-m", "crawler", *pod["spec"]["containers"][0]["args"]]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        job.crawl.started.append(subprocess.Popen(argv, cwd=config, env=environment, **pipes))
    for process in job.crawl.started:
        ended(process)
    assert [claim["spec"]["resources"]["requests"] for claim in namespace.get("pvc")["items"]] == [
        {"storage": "20Gi"}
    ] * 3
    assert sorted(shards) == ["0/3", "1/3", "2/3"]
    assert per_url(bucket.records()) == once(answers)


def test_the_compose_file_is_valid_and_confined():
    done = call("docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json")
    service = json.loads(done.stdout)["services"]["crawler"]
    assert not done.stderr
    assert service["read_only"]
    assert service["build"]["context"] == str(ROOT)
    assert {volume["target"] for volume in service["volumes"]} == {"/data", "/config/seeds.txt"}
    assert int(service["stop_grace_period"].removesuffix("s")) > STOP_DEADLINE
    assert int(service["environment"]["CRAWLER_CLOSESPIDER_TIMEOUT"]) < DAY


def test_systemd_accepts_the_service_and_its_timer():
    done = call(
        "systemd-analyze", "verify", *DEPLOY.glob("systemd/*"), env=os.environ | {"SYSTEMD_LOG_LEVEL": "warning"}
    )
    assert "warc-crawler" not in done.stderr
