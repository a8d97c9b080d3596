from ablate.cli.printing import print_table


def test_cells_stay_text_and_whole_on_a_narrow_screen(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    long = " ".join(["word"] * 100)
    print_table(["[b]a", "b"], [["[/red]:smile:", long], ["two\nlines", ""], ["", 1]])
    assert capsys.readouterr().out.splitlines() == [
        "[b]a           b",
        "-------------  " + "-" * len(long),
        "[/red]:smile:  " + long,
        "two lines",
        "               1",
    ]


def test_counts_are_flush_right(capsys):
    print_table(["split", "tokens"], [["train", "1,000,000"], ["dev", 5]], counts=True)
    assert capsys.readouterr().out == "split     tokens\ntrain  1,000,000\ndev            5\n"
