from benchmarks.set_size.__main__ import PAGE, main


def test_a_short_run_renews_its_table_on_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(PAGE.read_text(encoding="utf-8"), encoding="utf-8")
    main(["--datasets", "digits", "--repetitions", "1", "--folds", "2", "--page", str(page)])
    block = page.read_text(encoding="utf-8").split("2 folds, 1 run\n\n")[1].split("\n\n")[0]
    rows = {cells[1]: cells[2:] for line in block.splitlines() if (cells := line.split("|"))}
    assert len(rows) == 2 + 7
    assert 0.88 < float(rows[" Default "][0]) <= 1
    assert float(rows[" Default "][1]) < float(rows[" MAPIE APS "][1])
