"""Benchmarks write their figures into the manual."""

import pytest

from benchmarks.figures import markdown_table, write_figures


def test_only_the_marked_place_is_rewritten(tmp_path):
    page = tmp_path / "README.md"
    other = "<!-- measured: speed -->\n7\n<!-- end -->\n"
    page.write_text(f"Before\n<!-- measured: accuracy -->\nold\n<!-- end -->\n{other}")
    write_figures("accuracy", markdown_table(["Set", r"\1"], [["gas", 81.46]]), tmp_path)
    table = "| Set | \\1 |\n| --- | ---: |\n| gas | 81.5 |"
    assert page.read_text() == f"Before\n<!-- measured: accuracy -->\n\n{table}\n\n<!-- end -->\n{other}"


@pytest.mark.parametrize("places", [0, 2])
def test_a_figure_stands_once(tmp_path, places):
    (tmp_path / "README.md").write_text("<!-- measured: accuracy -->\n<!-- end -->\n" * places)
    with pytest.raises(ValueError, match=f"it marks {places}"):
        write_figures("accuracy", "81.5", tmp_path)
