import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import multiprocessing, os, signal, sys

def work(lengths, results):
    from toy import Toy
    toy = Toy()
    results.put((lengths, toy.run_all(lengths), len(toy.timed)))
    os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    assert sys.argv[1] == "--quiet" and os.environ["CUSTOMIZED"]
    context = multiprocessing.get_context("spawn")
    results = context.SimpleQueue()
    ranks = [context.Process(target=work, args=(eval(one), results)) for one in sys.argv[2:]]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
        assert rank.exitcode == -signal.SIGKILL
    print([result[1:] for result in sorted(results.get() for _ in ranks)])
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import os; os.environ['CUSTOMIZED'] = '1'")
    folders = [str(Path(__file__).parent), str(tmp_path / "site"), *sys.path]

    def run(*words):
        return subprocess.run(
            [sys.executable, "-m", "planreg.triton", *words],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
            capture_output=True,
            text=True,
        )

    return run


def test_spawned_ranks_tune_into_one_file_and_serve_from_it(command):
    ranks = ["[10, 15, 40, 50, 61]", "[130, 200, 250, 500, 1000]"]
    tuned = command("tune", "k.planreg", "--budget", "5m", "script.py", "--quiet", *ranks)
    assert tuned.returncode == 0, tuned.stderr
    assert "timed on 10 problems" in tuned.stderr
    ranks = 2 * ["[12, 55, 900]"]
    served = command("serve", "--strict", "k.planreg", "-m", "script", "--quiet", *ranks)
    assert served.stdout.strip() == str(2 * [([16, 64, 256], 0)]), served.stderr


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["serve", "absent.planreg", "script.py"], 1, "absent.planreg"),
        (["tune", "script.py", "script.py"], 1, "script.py"),
        (["tune", "k.planreg", "--budget", "soon", "script.py"], 1, "soon"),
        (["tune", "k.planreg"], 2, "name a script"),
        (["tune", "k.planreg", "--", "true"], 1, "no autotuned kernel"),
        (["tune", "k.planreg", "-c", "exit(7)"], 7, "no autotuned kernel"),
    ],
)
def test_failures(command, words, status, message):
    result = command(*words)
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)
    assert message in result.stderr
