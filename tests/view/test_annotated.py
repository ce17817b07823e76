import csv

import pytest

from partopt import InputError, generate, load, solve
from partopt.reporting.view.annotated import write_annotated_profile


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def reloads(problem, path):
    write_annotated_profile(path, solve(problem, "heft"))
    return load(path).graph.fingerprint == problem.graph.fingerprint


def test_the_profile_keeps_its_cells_and_gains_the_plan(diamond, spread, tmp_path):
    write_annotated_profile(tmp_path / "out.csv", spread)
    rows = rows_of(tmp_path / "out.csv")
    assert [dict(list(row.items())[:8]) for row in rows] == rows_of(diamond)
    assert [row["partition_id"] for row in rows] == ["0", "1", "2", "3"]
    assert [row["partition_server"] for row in rows] == ["0", "0", "1", "0"]


def test_a_split_layer_has_its_barriers_partition_and_lists_its_shards(sharded, tmp_path):
    write_annotated_profile(tmp_path / "out.csv", sharded)
    assert [list(row.values())[8:] for row in rows_of(tmp_path / "out.csv")] == [
        ["0", "0", "resident", ""],
        ["2", "1", "streamed", "0;1"],
        ["0", "0", "resident", ""],
        ["2", "1", "streamed", ""],
    ]


def test_an_earlier_plans_columns_are_replaced(spread, tmp_path):
    write_annotated_profile(tmp_path / "one.csv", spread)
    write_annotated_profile(tmp_path / "two.csv", solve(load(tmp_path / "one.csv"), "occ"))
    one, two = rows_of(tmp_path / "one.csv"), rows_of(tmp_path / "two.csv")
    assert list(two[0]) == list(one[0])
    assert {row["partition_id"] for row in two} == {"0"}


def test_odd_names_load_again_and_are_no_formulas(odd, odd_names, tmp_path):
    assert reloads(load(odd), tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert [row["name"] for row in rows] == ["'=1+1" if n == "=1+1" else n for n in odd_names]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_a_run_of_layers_loads_again(diamond, odd, tmp_path):
    assert reloads(load(diamond, layers="b:d"), tmp_path / "out.csv")
    assert reloads(load(odd, layers="a|b:__proto__"), tmp_path / "out.csv")


def test_decimal_commas_load_again_or_are_refused(tmp_path):
    """Only the first row shows that the comma is the decimal mark, and that the point groups."""
    path = tmp_path / "excel.csv"
    path.write_text(
        "name;work_ms;output_bytes;weight_bytes;dependencies\n"
        "a;1,5;10;0;\nb;2;1.024;2.048;a\nc;3;7;0;b\n"
    )
    assert reloads(load(path), tmp_path / "out.csv")
    assert reloads(load(path, layers="a:b"), tmp_path / "out.csv")
    with pytest.raises(InputError, match="would be misread"):
        reloads(load(path, layers="b:c"), tmp_path / "out.csv")
    assert len(rows_of(tmp_path / "out.csv")) == 2


def test_a_generated_graph_becomes_a_profile(tmp_path):
    assert reloads(load(generate("attention", 40)), tmp_path / "out.csv")


@pytest.mark.parametrize("model", ["InceptionV3", "bert_large"])
def test_real_profiles_load_again(shared, tmp_path, model):
    assert reloads(load(shared / "data" / "sgx-profiles" / f"{model}.csv"), tmp_path / "out.csv")


def test_a_task_graph_with_a_tensor_for_each_edge_is_refused(tmp_path):
    path = tmp_path / "fork.dot"
    path.write_text(
        "digraph { a [Weight=1]; b [Weight=1]; c [Weight=1]; a -> b [Weight=2]; a -> c [Weight=3] }"
    )
    with pytest.raises(InputError, match="'a' has 2"):
        write_annotated_profile(tmp_path / "out.csv", solve(load(path), "heft"))
