"""Profiles as people, Windows and spreadsheets save them."""

import json

import pytest

from partopt import InputError
from partopt.datasets import records, table
from partopt.datasets.profile import read_profile
from partopt.datasets.table import write_table

HEADER = "name,work_ms,output_bytes,dependencies"
SEMICOLONS = HEADER.replace(",", ";")
CLEAN = f"""{HEADER}
a,0.5,1024,[]
b,1250.25,3211264,['a']
c,3,8,"['a', 'b']"
"""


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8"):
        (tmp_path / "model.csv").write_bytes(text.encode(encoding))
        return read_profile(tmp_path / "model.csv")

    return run


def test_a_clean_profile(read):
    graph = read(CLEAN)
    assert [(v.name, v.work_ms, v.weight_bytes) for v in graph.layers] == [
        ("a", 0.5, 0),
        ("b", 1250.25, 0),
        ("c", 3, 0),
    ]
    assert graph.predecessors == [{}, {0: 1024}, {0: 1024, 1: 3211264}]
    assert graph.layers[2].activation_bytes == 1024 + 3211264 + 8


def test_optional_columns(read):
    (layer,) = read(
        "LayerName,EnclaveTime_mean,Output Bytes,Dependencies,Weight_Bytes,BIAS_BYTES,"
        "TEE_Encryption_Overhead,activation_bytes,Type,colour\nx,1,2,,100,20,3,7,Conv2d,red\n"
    ).layers
    assert (layer.weight_bytes, layer.activation_bytes, layer.kind) == (123, 7, "conv")
    assert layer.columns["colour"] == "red"


SAME = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "title": f'My "model, measured today\n\nsep=,\n{CLEAN}',
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "comments": CLEAN.replace("\nb,", "\n# the main layer, timed twice\nb,"),
    "repeated header": CLEAN.replace("\nb,", f"\n{HEADER}\nb,"),
    "blank totals": f"{CLEAN}All,1253.75,,\n",
    "full totals": f"{CLEAN}Total,1253.75,3212296,\n",
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "a remark beside the table": CLEAN.replace("\n", ",\n").replace("[],", "[],checked"),
    "index column": f",{HEADER}\n0,a,0.5,1024,\n1,b,1250.25,3211264,a\n2,c,3,8,a;b\n",
    "any order, short rows": f"{HEADER}\n c , 3, 8, b; a; b\nb,1250.25,3211264,a\na,.5,1024",
    "unquoted list": CLEAN.replace('"', ""),
    "unquoted JSON list": CLEAN.replace('"', "").replace("'", '"'),
    "curly quotes": CLEAN.replace("'a'", "\u2018a\u2019"),
    "NumPy list": CLEAN.replace("'a', 'b'", "'a' 'b'"),
    "list over two lines": CLEAN.replace("'a', 'b'", "'a',\n'b'"),
    "tabs": CLEAN.replace(",", "\t").replace("'\t", "',"),
    "German": f'{SEMICOLONS}\na;0,5;1.024;\nb;1.250,25;3.211.264;a\nc;3;8;"a;b"',
    "French": f"{SEMICOLONS}\na;0,5;1 024;\nb;1\u202f250,25;3\xa0211\xa0264;a\nc;3;8;a,b",
    "thousands": f'{HEADER}\na,0.5,"1,024",\nb,"1,250.25","3,211,264",a\nc,3,8,a;b',
    "exponents": f"{HEADER}\na,5e-1,1024.0,\nb,1250.25,3.211264E+06,a\nc,+3,8,a;b",
}


@pytest.mark.parametrize("form", SAME)
def test_everyday_forms_give_the_clean_graph(read, form):
    assert read(SAME[form]) == read(CLEAN)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(
            (e, "卷积层")
            for e in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk")
        ),
        *(("cp1252", name) for name in ("entrée", "über", "Größe")),
        *(("utf-8", name) for name in ("€1", "µ", "头", "😀", "свёртка", "∑∏∫", "a\u200bb")),
    ],
)
def test_encodings(read, encoding, name):
    assert list(read(f"{HEADER}\n{name},1,2,\nb,1,2,{name}\n", encoding).position) == [name, "b"]


@pytest.mark.parametrize("spell", [repr, json.dumps])
def test_any_name_survives_writing_and_reading(tmp_path, spell):
    names = [
        "1",
        "NA",
        "null",
        "=1+1",
        "'=x",
        "-a",
        "a|b",
        "a;b",
        "a,b",
        "a#0",
        "x:y",
        "it's",
        '"q"',
    ]
    names += ["<img src=x>", "😀", "a\\n", "a\nb", "a\rb", "[z]", "# c", "Total"]
    rows = [(name, 1, 1, spell(names[:index])) for index, name in enumerate(names)]
    write_table(tmp_path / "m.csv", HEADER.split(","), rows)
    graph = read_profile(tmp_path / "m.csv")
    assert list(graph.position) == names
    assert [len(sources) for sources in graph.predecessors] == list(range(len(names)))
    assert b"\n'=1+1," in (tmp_path / "m.csv").read_bytes()


@pytest.mark.parametrize(
    ("separator", "rows", "work_ms", "output_bytes"),
    [
        (",", "a,1.500,2,", 1.5, 2),
        ("\t", "a\t1.500\t2\t", 1.5, 2),
        (";", "a;1,500;2;", 1.5, 2),
        (";", "1.1;1,500;2;", 1.5, 2),  # A name is no evidence of a decimal point.
        (";", "a;1.500;2;\nb;0,5;2;", 1500, 2),
        (";", "a;1.500;2;\nb;0.5;2;", 1.5, 2),
        (";", "a;1.500;2;\nb;2000;2;", 1.5, 2),
        (";", "a;1,500;1.024;", 1.5, 1024),
        (",", 'a,1.500,"1,024",', 1.5, 1024),
        (",", 'a,"1,500",2,\nb,"0,5",2,', 1.5, 2),
    ],
)
def test_the_table_settles_a_doubtful_number(read, separator, rows, work_ms, output_bytes):
    graph = read(f"{HEADER.replace(',', separator)}\n{rows}")
    assert (graph.layers[0].work_ms, graph.output_bytes(0)) == (work_ms, output_bytes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header found"),
        (HEADER, "no layers"),
        (CLEAN.replace("dependencies", "dependancies"), "rename 'dependancies'"),
        (f"{HEADER},enclave_time_mean\na,1,1,,1", "mean the same"),
        (f"{HEADER}\na,,1,", "row 2, column 'work_ms': the cell is blank"),
        (f"{HEADER},weight_bytes\na,1,1,,", "column 'weight_bytes': the cell is blank"),
        (f"{HEADER}\nAll,1,,\na,1,1,", "row 2, column 'output_bytes'"),
        (f"{HEADER}\n,1,1,", "name the layer"),
        *((f"{HEADER}\na,{cell},1,", "not a finite") for cell in ("nan", "inf", "1_0", "2 ms")),
        *((f"{HEADER}\na,{cell},1,", "not from 0") for cell in ("-1", "1e999", "9" * 400)),
        (f'{HEADER}\na,"1,500",1,', "could be 1.5 or 1500"),
        (f"{SEMICOLONS}\na;1.500;1;", "could be 1.5 or 1500"),
        (f"{HEADER}\na,1,1,\na,1,1,", "row 3.*also the name in row 2"),
        (f"{HEADER}\nconv1,1,1,\nb,1,1,cnov1", "row 3.*did you mean 'conv1'"),
        (f"{HEADER}\na,1,1,b\nb,1,1,a", "cycle"),
        (f"{HEADER}\na,1,1,\nb,1,1,\na;b,1,1,\nc,1,1,a;b", "both a layer and a list"),
        (f"{HEADER}\na,1,1,\nb,1,5,1,a", "row 3: 5 cells under 4 columns"),
        ("name,dependencies,work_ms,output_bytes,note\na,,1,8,\nb,a,1,1,024,", "row 3: 6 cells"),
        (f'{HEADER},note\na,1,1,,"open\nb,1,1,a,\n', "row 2: a double quote"),
        (f'{HEADER},note\na,1,1,,"open\nb,1,1,a,"x, y"\n', "row 2: a double quote"),
        (f'{HEADER},note\na,1,1,,"\nb,1,1,a,"\n', "row 2: a double quote"),
    ],
)
def test_errors_name_the_place_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"model.csv.*{message}"):
        read(text)


def test_a_typo_among_many_layers_gets_a_suggestion(read):
    rows = "".join(f"block{index}_conv,1,1,\n" for index in range(3000))
    with pytest.raises(InputError, match="did you mean 'block1234_conv'"):
        read(f"{HEADER}\n{rows}z,1,1,lbock1234_conv")


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("partopt.datasets.profile.MAX_LAYERS", "2 rows"),
        ("partopt.problem.graph.MAX_LAYERS", "1 layers"),
        ("partopt.problem.graph.MAX_EDGES", "1 edges"),
        (f"{table.__name__}.MAX_CELLS", "1 cells"),
        (f"{records.__name__}.MAX_LINES", "1 lines"),
        (f"{records.__name__}.MAX_ROW_CELLS", "1 cells"),
    ],
)
def test_limits(read, monkeypatch, limit, message):
    monkeypatch.setattr(limit, 1)
    with pytest.raises(InputError, match=message):
        read(CLEAN)
