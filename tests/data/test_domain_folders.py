"""A folder of domain/class/file leaves each domain out in turn."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from lightning_da import Files, InputError
from tests.backbones.parts import class_folders, expected_features


@pytest.fixture
def photos():
    """Each domain's paths. One has a further folder, as Office-31 does."""
    folders = {"art": "art", "clip": "clip/images", "real": "real"}
    return {name: class_folders(Path("photos", below), 2, len(below)) for name, below in folders.items()}


@pytest.mark.parametrize("packed", [False, True])
def test_each_domain_is_the_target_of_the_others(photos, tiny, packed):
    files = Files(shutil.make_archive("all", "zip", ".", "photos") if packed else "photos", backbone=tiny)
    expected = [(("clip", "real"), "art"), (("art", "real"), "clip"), (("art", "clip"), "real")]
    assert [(task.sources, task.target) for task in files.tasks()] == expected
    for name, paths in photos.items():
        np.testing.assert_allclose(files.domain(name).rows, expected_features(paths), atol=1e-5)
        assert files.domain(name).labels.tolist() == [path.parent.name for path in paths]


def test_the_command_takes_the_options_of_a_table(photos, tiny, cli):
    given = ["data=files", "data.source=photos", "backbone=timm", "backbone.name=tiny", "model=nn"]
    runs = cli(*given, "data.domain=folder", "data.target_domain=[Real,art]").results["runs"]
    assert [(run["source"], run["target"]) for run in runs] == [(["art", "clip"], "real"), (["clip", "real"], "art")]
    assert all(run["accuracy"] == 100 for run in runs)
    assert 'has no folder "arts"' in cli(*given, "data.source_domain=arts", folder="b", check=False).err


def test_a_domain_without_labels_can_only_be_the_target(photos, tiny):
    shutil.copytree("photos/art/red", "photos/field")
    with pytest.raises(InputError, match="field has all its images in one folder"):
        Files("photos", backbone=tiny).tasks()
    assert Files("photos", target_domain="field", backbone=tiny).domain("field").labels is None


def test_class_folders_are_not_taken_for_domains(photos, tiny):
    with pytest.raises(InputError, match=r"holds one domain.*data.target=PATH.*domain/class/image"):
        Files("photos/art", backbone=tiny).tasks()
