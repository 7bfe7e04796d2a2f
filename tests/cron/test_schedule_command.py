import json

import pytest

from edgeconsole.cli.main import main


def test_the_times_go_to_standard_output_and_the_reading_to_standard_error(capsys):
    assert main(["schedule", "30 2 * * *", "--tz", "europe/berlin", "--from", "2027-03-27", "-n", "2"]) == 0

    assert capsys.readouterr() == (
        "2027-03-27T02:30:00+01:00\n2027-03-28T03:00:00+02:00\n",
        "At 02:30 every day (Europe/Berlin)\n",
    )


@pytest.mark.parametrize(
    ("start", "first"),
    [
        ("2027-01-01T06:59", "2027-01-01T07:00:00+08:00"),
        ("2027-01-01 07:00", "2027-01-02T07:00:00+08:00"),
        ("2027-01-01t06:59:00z", "2027-01-02T07:00:00+08:00"),
    ],
)
def test_a_start_without_an_offset_is_in_the_local_zone(capsys, monkeypatch, start, first):
    monkeypatch.setenv("TZ", "CST-8")

    main(["schedule", "0 7 * * *", "--from", start, "-n", "1", "--json"])

    assert json.loads(capsys.readouterr().out) == [first]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["30", "4", "README.md", "docs"], "put it in quotes"),
        (["30 25 * * *"], "the hour field cannot be '25'"),
        (["@daily", "--tz", "UTC+8"], "ambiguous"),
        (["@daily", "--from", "03/04/2027"], "--from must be such as 2027-03-27"),
        (["@daily", "--from", "0001-01-01"], "--from must be in the years"),
        (["@daily", "-n", "0"], "-n must be 1 to"),
        (["*/30 2 25-31 3 */7", "--tz", "Europe/Berlin"], "not due in Europe/Berlin"),
    ],
)
def test_bad_input_prints_its_cause_and_no_time(capsys, words, complaint):
    assert main(["schedule", *words]) == 1

    out, err = capsys.readouterr()
    assert (out, complaint in err) == ("", True)


def test_the_times_stop_at_the_end_of_the_calendar(capsys):
    assert main(["schedule", "@yearly", "--tz", "CST-8", "--from", "9000-01-01", "-n", "5000"]) == 0

    assert capsys.readouterr().out.splitlines()[-1].startswith("99")
