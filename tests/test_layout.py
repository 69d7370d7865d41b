import ast
import re
import subprocess
import sys
import tomllib

import ranpilot
from support.commands import ROOT


def test_tasks_holds_tasks_and_nothing_else():
    for path in (ROOT / "tasks").glob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                assert [item.func.id for item in node.decorator_list] == ["task"], f"{path.name}: {node.name}"


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT / "src").parts) for path in ROOT.glob("src/**/__init__.py")}
    assert set(listed) == found | {"ranpilot.blocks", "ranpilot.flows", "ranpilot.tasks"}


def test_the_api_is_lazy_documented_and_in_the_manual():
    loaded = subprocess.check_output([sys.executable, "-c", "import ranpilot, sys; print(*sys.modules)"], text=True)
    assert not {"pandas", "pydantic", "prefect"} & set(loaded.split())
    manual = (ROOT / "docs/python.md").read_text()
    for name in ranpilot.__all__:
        assert getattr(ranpilot, name).__doc__
        assert name in manual
    assert sorted(re.findall(r"::: ranpilot\.(\w+)", (ROOT / "docs/api.md").read_text())) == ranpilot.__all__


def test_no_link_of_the_readme_or_the_changelog_is_broken():
    """The site's build checks the links of the manual."""
    links = re.findall(
        r"\]\(([^)#]+)#?([^)]*)\)", (ROOT / "README.md").read_text() + (ROOT / "CHANGELOG.md").read_text()
    )
    assert links
    for path, anchor in links:
        assert (ROOT / path).exists(), path
        titles = re.findall(r"(?m)^#+ (.*)", (ROOT / path).read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles], (path, anchor)
