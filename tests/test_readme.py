import re
from pathlib import Path

import migrator


def test_the_readme_shows_what_the_tool_writes():
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    before, after = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[:2]
    assert migrator.migrate_source(before).text == after
