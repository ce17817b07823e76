import csv

import pytest

from partopt import Partition, Plan, Result, evaluate, load

ODD_NAMES = [
    "<img src=x>",
    "a|b",
    "$x_",
    "=1+1",
    "卷积层一",
    "</script><b>bold</b>",
    "<!--<script>",
    "$a$ ${title}",
    'it\'s "x"; y, \\z',
    "__proto__",
]

# At 8 Mbps and no RTT a message takes 1 ms for each 1,000 bytes.
DIAMOND = """name,type,work_ms,output_bytes,weight_bytes,dependencies,stage,flops
a,Conv,10,2000,0,,stem,5
b,Conv,30,3000,62914560,a,body,500
c,ReLU,5,1000,0,a,body,1
d,Linear,20,0,62914560,b;c,head,50
"""


@pytest.fixture
def diamond(tmp_path):
    path = tmp_path / "diamond.csv"
    path.write_text(DIAMOND)
    return path


@pytest.fixture
def problem(diamond):
    return load(diamond, servers=2, bandwidth_mbps=8, rtt_ms=0)


@pytest.fixture
def spread(problem):
    """a, b and d on server 0, with switches between: 10 + 60 + 30 + 120 + 20 = 240 ms."""
    servers = {"a": 0, "b": 0, "c": 1, "d": 0}
    plan = Plan(tuple(Partition((name,), server) for name, server in servers.items()))
    return Result("spread", evaluate(problem, plan), 0.0)


@pytest.fixture
def sharded(problem):
    """b is split over both servers, and d follows its barrier on server 1."""
    first, second = Partition(("a", "b#0", "c"), 0), Partition(("b#1",), 1)
    plan = Plan((first, second, Partition(("b", "d"), 1, "streamed")), {"b": 2})
    return Result("sharded", evaluate(problem, plan), 0.0)


@pytest.fixture
def odd_names():
    return ODD_NAMES


@pytest.fixture
def odd(tmp_path):
    """A chain whose file name, layer names, types and one column look like markup or formulas."""
    path = tmp_path / "模型 $x_$ & co.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["name", "type", "work_ms", "output_bytes", "dependencies", "<img src=h>"])
        for index, name in enumerate(ODD_NAMES):
            writer.writerow([name, name, 1 + index, 100, ODD_NAMES[index - 1 : index], name])
    return path
