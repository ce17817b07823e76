import pytest

from partopt import InputError
from partopt.reporting.sweep.grid import lay_out
from partopt.reporting.sweep.study_file import BUILT_IN, read_studies

MODEL = "name,work_ms,output_bytes,dependencies\nonly,50,0,\n"


def grid_of(folder, text):
    (folder / "model.csv").write_text(MODEL)
    (folder / "study.toml").write_text(text)
    return lay_out(read_studies(folder / "study.toml"), folder / "out")[0]


def test_the_built_in_studies_have_their_sizes():
    graphs = {}
    sizes = {study.name: len(study.points(graphs)) for study in read_studies("all")}
    assert sizes == dict(zip(BUILT_IN, [7, 7 * 12, 7 * 8, 7 * 8, 204], strict=True))


def test_files_are_found_from_the_study_and_settings_are_crossed(tmp_path):
    (tmp_path / "slow.toml").write_text("entry_ms = 3")
    grid = grid_of(
        tmp_path,
        'models = "model.csv"\nmethods = "occ, exact"\nrtt = 2\n'
        '[vary]\nBandwidth = [1, 10]\ncosts = ["no-swap", "slow.toml", {entry_ms = 4}]',
    )
    problems = [point.problem for point, _ in grid.points]
    assert [(p.cluster.link.bandwidth_mbps, p.costs.entry_ms) for p in problems] == [
        (mbps, entry_ms) for mbps in (1, 10) for entry_ms in (0, 3, 4)
    ]
    assert {problem.cluster.link.rtt_ms for problem in problems} == {2}
    point, (occ, exact) = grid.points[1]
    assert point.label == "model, bandwidth 1 Mbps, costs slow"
    assert exact.warm_starts == [occ]


def test_the_time_limit_changes_only_the_solvers_cell(tmp_path):
    text = 'models = ["model.csv"]\nmethods = ["occ", "exact"]\ntime_limit_s = '
    short, long = (grid_of(tmp_path, text + limit).cells for limit in "12")
    assert [a.path == b.path for a, b in zip(short, long, strict=True)] == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modles = 1", "did you mean 'models'"),
        ("[vary]\nbandwith = [1]", "did you mean 'bandwidth'"),
        ("[settings]\nbandwidth = [1, 2]", r"list them in \[vary\]"),
        ("[vary]\nbandwidth = []", "at least one value"),
        ("[vary]\nbandwidth = [1, 0]", "must be positive"),
        ("[vary]\nepc = [1, 1.0]", "twice"),
        ('[vary]\nrtt = ["5"]', "must be a number"),
        ("[vary]\nspeeds = [1, 2]", "list of such lists"),
        ("rtt = 1\n[vary]\nrtt = [2]", "both set and varied"),
        ('servers = ["i5-6500"]\n[vary]\nservers = [2]', "from 1 to 1"),
        ('cold_start = "no"', "true or false"),
        ('methods = ["meida"]', "did you mean 'media'"),
        ("time_limit = 0", "must be positive"),
        ("[generate]\nlayers = [5, 6]\nseeds = 100000", "the limit"),
    ],
)
def test_a_bad_study_names_its_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        grid_of(tmp_path, f'models = ["model.csv"]\n{text}')
