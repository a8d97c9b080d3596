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


def test_columns_line_up_after_wide_letters_tabs_and_control_codes(capsys):
    print_table(["a", "b"], [["日本語", 1], ["x\ty", 2], ["bell\a", 3]])
    assert capsys.readouterr().out.splitlines()[2:] == ["日本語     1", "x       y  2", "bell       3"]


def test_counts_are_flush_right(capsys):
    print_table(["split", "tokens"], [["train", "1,000,000"], ["dev", 5]], counts=True)
    assert capsys.readouterr().out == "split     tokens\ntrain  1,000,000\ndev            5\n"
