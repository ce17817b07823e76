"""Cluster and costs files."""

from dataclasses import replace

import pytest

from partopt import PRESETS, Cluster, InputError, Link, Server, generate, load
from partopt.datasets.settings import cluster_data, parse_cluster

TWO = '[[servers]]\nname = "a"\nspeed = 1\n[[servers]]\nname = "b"\nspeed = 2\n'


@pytest.fixture
def read(tmp_path):
    def run(option, text, encoding="utf-8"):
        (tmp_path / "s.toml").write_bytes(text.encode(encoding))
        return getattr(load(generate("chain", 1), **{option: tmp_path / "s.toml"}), option)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_cluster(read, encoding):
    text = (
        "# 实验室的服务器\r\nBandwidth-Mbps = 10\r\nepc_mb = 64\r\n"
        '[[servers]]\r\ncpu = "celeron_g4930"\r\n'
        'count = 2\r\n[[servers]]\r\nname = "big"\r\nspeed = 1.5\r\nepc_mb = 128\r\n'
        '[[links]]\r\nbetween = ["big", 0]\r\nrtt_ms = 1\r\n'
    )
    servers = (Server(0.11, 64), Server(0.11, 64), Server(1.5, 128))
    cluster = read("cluster", text, encoding)
    assert cluster == Cluster(servers, Link(10, 5), {(0, 2): Link(10, 1)})
    assert parse_cluster(cluster_data(cluster)) == cluster


def test_servers_as_a_list_of_cpus(read):
    assert read("cluster", 'servers = ["i5-6500", "i5-11600"]').servers == (
        Server(0.93),
        Server(1.97),
    )


def test_costs(read):
    costs = read("costs", 'preset = "No_Swap"\nswitch = "Always"\nring_mb = 8')
    assert costs == replace(PRESETS["no-swap"], switch="always", ring_mb=8)
    assert read("costs", "jump = 2") == replace(PRESETS["sgx1"], jump=2)


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("cluster", "# nothing", "no settings"),
        ("cluster", "rtt_ms = 1", "no servers"),
        ("cluster", "[[server]]\nspeed = 1", "did you mean 'servers'"),
        ("cluster", "[servers]\nspeed = 1", r"start each entry with \[\[servers"),
        ("cluster", '[[servers]]\ncpu = "i5-650"', "did you mean 'i5-6500'"),
        ("cluster", "[[servers]]\nepc_mb = 1", "either a cpu or a speed"),
        ("cluster", "[[servers]]\nspeed = 0", "positive"),
        ("cluster", "[[servers]]\nspeed = true", "must be a number"),
        ("cluster", '[[servers]]\nspeed = "1"', "not the text '1'"),
        ("cluster", "[[servers]]\nspeed = 0,93", "not valid TOML.*line 2"),
        ("cluster", "[[servers]]\nspeed = " + "9" * 5000, "not valid TOML"),
        ("cluster", "[[servers]]\nspeed = 1\ncount = 1000000000000", "from 1 to 1,024"),
        ("cluster", "[[servers]]\nspeed = 1\ncount = 1000\n" * 2, "from 1 to 1,024"),
        ("cluster", f"bandwidth_mbps = -1\n{TWO}", "positive"),
        ("cluster", f'{TWO}[[links]]\nbetween = ["a", "c"]', "unknown server 'c'"),
        ("cluster", f"{TWO}[[links]]\nbetween = [1, 2]", "from 0 to 1"),
        ("cluster", f'{TWO}[[links]]\nbetween = ["a", 0]', "both ends"),
        ("cluster", TWO + "[[links]]\nbetween = [0, 1]\n" * 2, "already have a link"),
        ("cluster", TWO * 2 + '[[links]]\nbetween = ["a", 1]', "2 servers are named 'a'"),
        ("costs", 'preset = "sgx"', "did you mean 'sgx1'"),
        ("costs", "fragmentaton = 1", "did you mean 'fragmentation'"),
        ("costs", "jump = 2\nJump = 3", "given twice"),
        ("costs", "gamma = nan", "finite"),
        ("costs", "a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:30],
)
def test_errors(read, option, text, message):
    with pytest.raises(InputError, match=f"s.toml: .*{message}"):
        read(option, text)
