"""Ray gives the local pool's bytes, and reaches no other host."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="the ray extra is not installed")

CLUSTER = """
import sys
from ray.cluster_utils import Cluster

node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False}
cluster = Cluster(initialize_head=True, head_node_args=node)
cluster.add_node(**node)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
# A new network namespace has its loopback down.
LOOPBACK_UP = (
    "import fcntl, os, socket, struct, sys; "
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41)); "
    "os.execvp(sys.argv[1], sys.argv[1:])"
)


@pytest.fixture(scope="module")
def cluster():
    """The address of two nodes on this machine, and the token that they ask for."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_bytes(b"{}")
        token = {"RAY_AUTH_TOKEN": os.urandom(16).hex()}
        quiet = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_worker_niceness": "0",  # or they starve beside other tests
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
            # Like `ray start`, this head would post that its reports are off. Now it has no URL.
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", CLUSTER]
        with subprocess.Popen(command, env=os.environ | quiet | token, **pipes) as process:
            said = next(line for line in process.stdout if line.startswith("address"))
            yield said.split()[1], token
            process.communicate(timeout=120)


@pytest.mark.parametrize("verb", ["audit", "dedup", "decontaminate", "tokenize", "build"])
def test_two_nodes_give_the_local_bytes_though_a_worker_is_killed(site, cluster, model, verb):
    more = {
        "audit": ["--fix"],
        "decontaminate": ["--against", site.inputs / "2.jsonl"],
        "tokenize": ["--model", model, "--chat-template", "builtin", "--max-length", 3000],
    }
    words = [verb, site.inputs, "-o", site.outputs / "made", "--json", *more.get(verb, [])]
    local = site.run(*words, "--workers", 2)
    expected, opened = site.files(), len(site.parents())
    assert local.returncode < 2 and expected, local.stderr
    shutil.rmtree(site.outputs)

    address, token = cluster
    site.env |= token
    process, worker = site.hold(opened // 2, *words, "--engine", address, "--work-dir", site.temp)
    os.kill(worker, signal.SIGKILL)
    ran = site.finish(process)
    assert (ran.returncode, ran.stdout) == (local.returncode, local.stdout), ran.stderr
    assert site.files() == expected and not any(site.temp.iterdir())
    if verb == "build":
        assert len(set(site.parents())) == 2  # each node took part


def test_a_local_ray_uses_only_the_loopback(site):
    alone = ["unshare", "--map-root-user", "--net", sys.executable, "-c", LOOPBACK_UP]
    trace = site.root / "trace"
    traced = [
        *alone,
        "strace",
        "-f",
        "--seccomp-bpf",
        "-s0",
        "-e",
        "connect,bind,sendto",
        "-o",
        trace,
    ]
    if not shutil.which("unshare") or subprocess.run([*traced, "true"]).returncode:
        pytest.skip("this needs strace and a network namespace")
    words = ["dedup", site.inputs, "-o", site.outputs / "rows.jsonl"]
    local, expected = site.run(*words), site.files()
    shutil.rmtree(site.outputs)
    site.env |= {"HOME": str(site.root), "RAY_ADDRESS": ""}
    ran = site.run(*words, "--engine", "ray", "--workers", 1, prefix=traced)
    assert (ran.returncode, ran.stderr) == (0, local.stderr) and site.files() == expected
    calls = trace.read_text("utf-8")
    hosts = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in calls


def test_ctrl_c_ends_a_local_ray(site):
    site.env |= {"HOME": str(site.root), "RAY_ADDRESS": ""}
    words = ["dedup", site.inputs, "-o", site.outputs / "rows.jsonl", "--engine", "ray"]
    process, worker = site.hold(2, *words, "--workers", 1)
    os.killpg(process.pid, signal.SIGINT)
    ran = site.finish(process)
    assert (ran.returncode, ran.stderr) == (130, "Interrupted.\n") and not site.files()
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(worker)], capture_output=True).stdout
    assert status.strip()[:1] in (b"", b"Z")


def test_a_wrong_engine_is_explained(cli, site):
    words = ["dedup", site.inputs, "-o", site.outputs / "rows.jsonl", "--engine"]
    assert "is not an engine" in cli(*words, "spark").err
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        ran = cli(*words, f"127.0.0.1:{unused.getsockname()[1]}")
    assert ran.status == 2 and "No Ray cluster answers" in ran.err and not site.files()
