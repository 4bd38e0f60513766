import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose
from scipy import stats

from bayes_fast.cli import main, onoff_table, table_reading, table_writing

PLAIN = "id,n_on,n_off,alpha\n007,16,9,1\n1e3,0,40,0.25\n"
# With no on counts, the posterior is a unit exponential.
LIMIT_OF_NOTHING = np.log(10)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder, with chunks so small that every table has several."""
    monkeypatch.chdir(tmp_path)
    for module in (onoff_table, table_reading, table_writing):
        monkeypatch.setattr(module, "CHUNK_ROWS", 2)

    def run(*arguments, text=None, status=0):
        if text is not None:
            (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
            arguments = ("--table", "in.csv", *arguments)
        try:
            assert main(["onoff", *map(str, arguments)]) == status
        except SystemExit as stop:
            assert stop.code == status  # noqa: PT017
        out, err = capsys.readouterr()
        assert not status or (not out and err.count("\n") == 1)
        return err if status else out

    return run


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_one_measurement(run):
    found = json.loads(run(16, 0, "--alpha=1e-12", "--exposure=4", "--level=0.95", "--json"))
    law = stats.gamma(17, scale=0.25)
    names = ["mode", "mean", "std", "median", "low", "high", "upper_limit", "subtracted", "level"]
    expected = [4, law.mean(), law.std(), law.median(), *law.interval(0.95), law.ppf(0.95), 4, 0.95]
    assert_allclose([found[name] for name in names], expected, 1e-9)
    assert law.pdf(found["hpd_low"]) == pytest.approx(law.pdf(found["hpd_high"]))
    text = " ".join(run(50, 55, "--alpha=0.5").split())
    assert "90% upper limit" in text
    assert "subtracted 22.5 +/- 7.98 Li & Ma significance 3.02 sigma" in text


def test_priors_as_text(run):
    found = json.loads(
        run(0, 5, "--alpha=1", "--prior=Gamma(3,1)", "--background=jeffreys", "--json")
    )
    assert found["mean"] == pytest.approx(1.5)
    assert "improper" in run(3, 5, "--alpha=1", "--prior=log-flat", status=1)


@pytest.mark.parametrize(
    "arguments",
    ["1 2", "1 --alpha=1", "1 2 --table=a", "1 2 --alpha=1 --out=a.csv", "1 2 --prior=open()"],
)
def test_bad_options(run, arguments):
    run(*arguments.split(), status=2)


def test_a_table_gives_what_its_rows_do(run):
    first, second = rows(run(text=PLAIN))
    assert (first["id"], second["id"], second["alpha"]) == ("007", "1e3", "0.25")
    assert float(second["upper_limit"]) == pytest.approx(LIMIT_OF_NOTHING)
    alone = json.loads(run(16, 9, "--alpha=1", "--json"))
    assert all(float(first[name]) == alone[name] for name in list(first)[1:])
    assert len(run(text="n_on,n_off,alpha\n").splitlines()) == 1


@pytest.mark.parametrize(
    ("text", "options"),
    [
        *((PLAIN.replace(",", separator), []) for separator in (";", "\t", "|", ", ", "   ")),
        *((PLAIN.replace("\n", end), []) for end in ("\r\n", "\r", "\n\n,,,\n", ",,\n")),
        ("\ufeff" + PLAIN, []),
        ("My n_on and n_off counts\n\n# seen in 2020\n" + PLAIN, []),
        ("# " + PLAIN, []),
        (PLAIN.replace("n_on,n_off,alpha", "N On,N_OFF (ct),Alpha"), []),
        (PLAIN.replace("n_on", "src"), ["--n-on-column=SRC"]),
        (PLAIN.replace(",", ";").replace(".", ","), ["--decimal=comma"]),
        (PLAIN.encode("utf-16"), ["--encoding=utf-16"]),
    ],
)
def test_files_as_people_save_them(run, text, options):
    expected = [list(row.values())[4:] for row in rows(run(text=PLAIN))]
    assert [list(row.values())[4:] for row in rows(run(*options, text=text))] == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PLAIN + "\nc,1,1,1\nd,-3,1,1\n", [], "row 4 (line 6): n_on is -3.0"),
        (PLAIN + "c,1,,1\n", [], "row 3 (line 4): n_off is empty"),
        (PLAIN + "c,1,1,nan\n", [], "row 3 (line 4): alpha is nan"),
        (PLAIN + "c,1,1\n", [], "row 3 (line 4): the header has 4 cells, but this row has 3"),
        (PLAIN + "Total,16,49,1.25\n", [], "row 3 (line 4): it is a total"),
        (PLAIN + '"c,1,1,1\n', [], "bad quoting"),
        ("n_on;n_off;alpha\n1;2;0,5\n", [], "--decimal comma"),
        ("n_on;n_off;alpha\n1.000;2;1\n", [], "may separate thousands"),
        (PLAIN.replace("id", "Mean"), [], "--prefix"),
        (PLAIN.replace("id", "alpha"), [], "two columns named 'alpha'"),
        (PLAIN.replace("id", "exposure_s"), [], "--exposure-column"),
        (PLAIN, ["--alpha=2"], "leave out --alpha"),
        (PLAIN, ["--exposure=0"], "error: exposure is 0.0"),
        ("n_on,n_off\n1,2\n", [], "give --alpha"),
        ("", [], "no header"),
        (PLAIN + "#3,1,1,1\n", [], "rows for comments"),
        (PLAIN.replace("007", "é").encode("cp1252"), [], "--encoding"),
    ],
)
def test_faults_are_named_and_leave_no_file(run, tmp_path, text, options, message):
    assert message in run(*options, "--out=out.ecsv", text=text, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_nothing_is_overwritten_unasked_or_by_a_failure(run, tmp_path):
    (old := tmp_path / "out.fits").write_text("old")
    assert "--overwrite" in run("--out=out.fits", text=PLAIN, status=1)
    assert "ASCII" in run("--out=out.fits", "--overwrite", text=PLAIN + "é,1,1,1", status=1)
    assert old.read_text() == "old"
    assert "level 0.9" in run("--out=out.fits", "--overwrite", text=PLAIN)
    assert list(Table.read(old)["id"]) == ["007", "1e3"]


def test_formulas_are_escaped_but_not_numbers(run):
    cells = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "-1.5e3", "-12:34:56.7", "+01d02m03s", "a=b"]
    text = "=name,n_on,n_off\n" + "".join(f"{cell},1,1\n" for cell in cells)
    found = [row["'=name"] for row in rows(run("--alpha=1", text=text))]
    assert found == ["'" + cell for cell in cells[:4]] + cells[4:]


@pytest.mark.parametrize("source", ["ecsv", "fits"])
@pytest.mark.parametrize("target", ["ecsv", "fits", "fits.gz"])
def test_columns_units_and_metadata_are_kept(run, source, target):
    table = Table(
        {
            "ID": ["007", "a b", "=c"],
            "GAIA": MaskedColumn([2**62 + 1, 2, 3], mask=[False, False, True]),
            "BANDS": np.arange(6, dtype=np.float32).reshape(3, 2),
            "N_ON": [0, 5, 0],
            "N_OFF": [3, 2, 1],
            "EXPOSURE": [2.0, 1.0, 4.0],
        },
        units={"EXPOSURE": "ks", "BANDS": "keV"},
        meta={"TELESCOP": "XMM", "comments": ["checked"]},
    )
    table.write(f"in.{source}")
    run(f"--table=in.{source}", "--alpha=0.1", f"--out=out.{target}", "--prefix=s_")
    found = Table.read(f"out.{target}")
    for name in table.colnames:
        assert (found[name].tolist(), found[name].unit) == (table[name].tolist(), table[name].unit)
    assert (found.meta["TELESCOP"], found.meta["comments"][:-1]) == ("XMM", ["checked"])
    assert_allclose(
        found["s_upper_limit"].to("ct/s").value[::2], LIMIT_OF_NOTHING / np.r_[2e3, 4e3]
    )


def test_bad_ecsv_and_fits_files_are_named(run, tmp_path):
    Table({"n_on": [1, 2, 3, 4], "n_off": [5, 6, 7, 8]}).write(path := tmp_path / "in.ecsv")
    text = path.read_text()
    for row, message in {"4 x": "row 4: not valid", '4 ""': "row 4: n_off is empty"}.items():
        path.write_text(text.replace("4 8", row))
        assert message in run("--table=in.ecsv", "--alpha=1", status=1)
    path.rename("in.fits")
    assert "as a FITS table" in run("--table=in.fits", "--alpha=1", status=1)


def test_one_measurement_needs_neither_scipy_nor_astropy():
    code = (
        "import sys; from bayes_fast.cli import main; main(['onoff', '16', '9', '--alpha=1']);"
        "sys.exit('scipy' in sys.modules or 'astropy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
