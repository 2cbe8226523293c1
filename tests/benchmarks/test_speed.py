import os
import re
import shutil
import subprocess
import sys

import pytest

from benchmarks.speed.__main__ import SECTIONS
from benchmarks.speed.page import PAGE, ROOT


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("wrk") and os.environ.get("CI") != "true", reason="needs wrk")
def test_a_quick_run_renews_every_table_in_a_copy_of_the_page(tmp_path):
    published = PAGE.read_text(encoding="utf-8")
    command = [sys.executable, "-m", "benchmarks.speed", "--quick", f"--out={tmp_path}"]
    subprocess.run(command, cwd=ROOT, check=True)

    block = re.compile(r"<!-- (\w+) -->(.*?)<!-- end -->", re.DOTALL)
    written = (tmp_path / PAGE.name).read_text(encoding="utf-8")
    old, new = dict(block.findall(published)), dict(block.findall(written))
    assert new.keys() == {"machine", *SECTIONS}
    assert all(new[name] != old[name] and "| --- |" in new[name] for name in SECTIONS)
    assert block.sub("", written) == block.sub("", published)
    assert (tmp_path / "images" / "speed.png").read_bytes().startswith(b"\x89PNG")
    assert PAGE.read_text(encoding="utf-8") == published
