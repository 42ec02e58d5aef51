"""The manual is whole: its links lead somewhere, its references are current, and no example goes untested."""

import doctest
import importlib
import re

import pytest

from scripts import write_options
from tests.pages import FENCED, PAGES, blocks, text_of
from tests.processes import REPOSITORY

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, ("lightning_da", "lightning_da.metrics", "lightning_da.terms"))
    for name in module.__all__
}
MAIN_NAMES = [
    *("fit", "assess", "monitor", "Result", "load_result", "load_model", "predict_file", "export_onnx"),
    *("DomainAdaptationClassifier", "DomainAdaptationRegressor", "adaptation_pipeline"),
    *("AutoModule", "DSFModule", "HiddenMatchingModule", "LayerMatching", "PairedDataModule", "Files"),
    *("metrics.dwmd", "metrics.mmd", "terms.Term"),
]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def sections(page):
    """The text under each heading, by the heading's anchor."""
    parts = re.split(r"^#+ (.*)\n", FENCED.sub("", page.read_text()), flags=re.MULTILINE)
    anchors = (re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in parts[1::2])
    return dict(zip(anchors, parts[2::2], strict=True))


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in sections(linked), f"{path}#{anchor}"


def test_the_pages_that_the_code_cites_exist():
    files = (
        path for folder in ("lightning_da", "benchmarks", "notebooks") for path in (REPOSITORY / folder).rglob("*")
    )
    texts = (path.read_text() for path in files if path.suffix in (".py", ".jinja", ".ipynb"))
    cited = {name for text in texts for name in re.findall(r"docs/([\w-]+\.md)", text)}
    assert cited
    assert cited <= {page.name for page in PAGES}


@every_page
def test_no_example_is_left_untested(page):
    assert not re.search(r"\n\n    (python|pip|import|from) ", FENCED.sub("", page.read_text())), "fence this block"
    if {language for language, _ in blocks(page.name)} - {"text", "math"}:
        tests = "".join(path.read_text() for path in (REPOSITORY / "tests").rglob("test_*.py"))
        assert re.search(rf'run_page\(\s*"{re.escape(page.name)}"', tests), "no test passes this page to run_page"


@every_page
def test_no_place_for_figures_is_empty(page):
    assert not re.findall(r"<!-- measured: (.*) -->\s*<!-- end -->", page.read_text())


def test_the_readmes_figures_are_those_of_the_sections_that_they_link_to():
    rows = re.findall(r"^\| \[.*?\]\((.*?)#(.*?)\) (\|.*)", sections(REPOSITORY / "README.md")["results"], re.MULTILINE)
    assert len(rows) == sections(REPOSITORY / "README.md")["results"].count("\n| ") - 1
    for path, anchor, cells in rows:
        measured = "".join(re.findall(r"<!-- measured:.*?<!-- end", sections(REPOSITORY / path)[anchor], re.DOTALL))
        figures = set(re.findall(r"\d+\.\d+", cells))
        assert figures
        assert figures <= set(re.findall(r"\d+\.\d+", measured)), (path, anchor)


def test_every_option_and_preset_has_its_comment():
    configs = write_options.configs()
    options = [(config, option) for config in configs if config.group != "experiment" for option in config.options()]
    assert {"seed", "data.label", "model.alpha", "model.terms.entropy.weight"} <= {option.key for _, option in options}
    assert not [f"{config.path}: {option.key}" for config, option in options if not option.meaning]
    assert not [config.path for config in configs if config.group and not config.description]


def test_an_option_without_a_comment_is_noticed(tmp_path):
    (tmp_path / "base.yaml").write_text("# A preset.\nbare: 1\nbeside: '# 2'  # its meaning\n# Another.\nbelow: 3\n")
    (tmp_path / "child.yaml").write_text("defaults: [base]\nbeside: 4\n")
    found = [
        option for name in ("base", "child") for option in write_options.Config(tmp_path / f"{name}.yaml").options()
    ]
    assert [option.meaning for option in found] == ["", "its meaning", "Another.", "its meaning"]


def test_the_reference_of_options_is_current():
    assert text_of("options.md") == write_options.page(), "run python scripts/write_options.py"


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^::: \S+\.(\w+)$", text_of("api.md"), re.MULTILINE)
    assert sorted(listed) == sorted(name.rpartition(".")[2] for name in PUBLIC)


def examples():
    """Those of the public names and their methods. A docstring that several classes share is taken once."""
    found = {}
    for name, public in PUBLIC.items():
        owners = [base for base in getattr(public, "__mro__", ()) if base.__module__.startswith("lightning_da")]
        members = {
            f"{name}.{key}": member for owner in owners for key, member in vars(owner).items() if callable(member)
        }
        for place, documented in ({name: public} | members).items():
            if ">>>" in (documented.__doc__ or ""):
                found.setdefault(documented.__doc__, place)
    return [pytest.param(text, id=place) for text, place in found.items()]


def test_each_main_name_has_an_example():
    assert not [name for name in MAIN_NAMES if ">>>" not in PUBLIC[f"lightning_da.{name}"].__doc__]


@pytest.mark.parametrize("docstring", examples())
def test_the_docstrings_examples_run(docstring):
    names = {"__name__": "example"} | {name.rpartition(".")[2]: public for name, public in PUBLIC.items()}
    test = doctest.DocTestParser().get_doctest(docstring, names, "example", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test)
    assert (failed, attempted) == (0, len(test.examples))
