import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
# A Python block, and the block of output that may follow it.
SNIPPET = re.compile(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
PAGES = [
    page
    for page in [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("docs/guide/*.md"),
    ]
    if SNIPPET.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_snippets_run_and_print_what_is_shown(page, capsys):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    if "distributed" in text:
        pytest.importorskip("distributed")
    plt.switch_backend("agg")
    for code, shown in SNIPPET.findall(text):
        exec(code, namespace)
        printed = capsys.readouterr().out
        assert not shown or printed.split() == shown.split()
    plt.close("all")
