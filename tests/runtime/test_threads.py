import math
from contextlib import ExitStack

import pytest

from lookonce.importers.opening import from_graph
from lookonce.runtime import cores
from lookonce.runtime.cores import cpu_quota
from toys import tile_graph

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "max 100000"}, 2),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/abc", V1 | {"cpu/cpu.cfs_quota_us": "50000\n"}, 0.5),
        ("2:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, math.inf),
        (None, {}, math.inf),
    ],
)
def test_a_containers_quota(tmp_path, groups, files, quota):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == quota


def test_threads_follow_the_quota(monkeypatch):
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: 1.5)
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 16)
    model = from_graph(tile_graph(), "tiles")
    assert model.threads == model.session.get_session_options().intra_op_num_threads == 2


@pytest.mark.parametrize(
    ("threads", "callers", "each"), [(2, 1, 2), (2, 2, 1), (8, 4, 8), (8, 5, 1), (1, 3, 1)]
)
def test_callers_that_fill_the_cores_get_a_thread_each(threads, callers, each):
    model = from_graph(tile_graph(), "tiles", threads)
    with ExitStack() as stack:
        for _ in range(callers):
            stack.enter_context(model.in_use())
        assert model._session_for_now().get_session_options().intra_op_num_threads == each
    assert model._session_for_now() is model.session
