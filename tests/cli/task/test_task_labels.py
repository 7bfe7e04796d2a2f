"""Labels of free text, as QingLong has them."""

import json

from tests.cli.driving import in_process


def test_a_label_of_free_text_is_given_shown_filtered_and_removed_by_its_text(box, capsys):
    run = in_process(box, capsys)
    run("task", "add", "a", "--label", "每日", "--label", "team=net", "--shell", "true")
    run("task", "add", "b", "--label", "label-1=a=b", "--label", "每日", "--label", "每日", "--shell", "true")

    def having(label):
        return [task["taskId"] for task in json.loads(run("task", "list", "--label", label, "--json").stdout)]

    assert [having(label) for label in ("每日", "a=b", "team", "net")] == [["a", "b"], ["b"], ["a"], []]
    rows = run("task", "list", "--show-labels").stdout.splitlines()
    assert [row.rpartition("  ")[2] for row in rows] == ["LABELS", "每日, team=net", "a=b, 每日"]
    run("task", "edit", "b", "--no-label", "每日")
    assert having("每日") == ["a"]
    run("task", "edit", "a", "--label", "Daily Sign")
    assert having("Daily Sign") == ["a"]
    assert "Daily Sign" in run("task", "edit", "a", "--no-label", "nope").stderr
