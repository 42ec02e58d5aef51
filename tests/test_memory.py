import pytest

from lightning_da.core import memory


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 4096}),
        ("0::/slurm/job_7/step_0", {"slurm/job_7/memory.max": 4096, "slurm/job_7/step_0/memory.max": "max"}),
        (
            "5:cpu:/x\n4:memory:/job_7",
            {"memory/job_7/memory.limit_in_bytes": 4096, "memory/x/memory.limit_in_bytes": 1},
        ),
    ],
)
def test_the_limit_is_that_of_the_process_own_control_group(tmp_path, monkeypatch, membership, limits):
    for name, content in (limits | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.total_memory.__wrapped__() == 4096
