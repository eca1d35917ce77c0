"""A record holds what its figures depend on, and no secret and no user's name."""

import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import adaptbench as ab
from adaptbench.cli.app import app
from adaptbench.record import redaction
from adaptbench.record.context import build_context
from adaptbench.record.homes import with_local_frames
from adaptbench.record.redaction import redacted_context, redacted_entry
from adaptbench.record.secrets import is_secret, stand_in
from adaptbench.record.sources import changed, digest_of
from adaptbench.reports.exporters import FORMATS
from adaptbench.settings import Settings
from tests.support import records
from tests.support.running import Project

SECRET = "hunter2-x9"
SECRET_NAMES = """
    hf_token --hf-token token HF_TOKEN hftoken api_key apiKey APIKEY OPENAI_API_KEY password PGPASSWORD
    db_pass client_secret aws_secret_access_key credentials load.auth_token token2 wandb_key
    api_key_openai token_hf secretkey accesskey anthropic_key redis_pass mysql_pwd HF_TOKEN_READ
"""
HONEST_NAMES = """
    num_tokens max_tokens tokens key_dim sort_key key keys key_type tokenizer eos_token pad_token
    per_token token_dtype password_file secret_len backward_pass author cache_key token_bench.dtype
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "alice" / "project").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.setenv("LOGNAME", "alice")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(redaction, "_met", set())
    return folder.parent


def context(options=None, command=("adaptbench", "run"), sources=None, builds=(), **settings):
    return build_context(
        Settings(**settings),
        custom_settings=options or {},
        gpus=[],
        algorithms=[],
        count=0,
        command=command,
        sources=sources,
        builds=builds,
    )


def told(error):
    return redacted_entry(records.failure(error=error))["error"]


def cli(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_a_secret_s_name(name):
    assert is_secret(name, SECRET)
    assert not any(is_secret(name, value) for value in ("", "True", "1", stand_in(SECRET)))


@pytest.mark.parametrize("name", HONEST_NAMES.split())
def test_an_honest_name(name):
    options = {name: "float16_by_row", f"{name}_2": 131072}
    assert context(options)["custom_settings"] == options


@pytest.mark.parametrize(
    "text",
    [
        "https://me:{}@host/data",
        "https://{}@host/repo.git",
        "postgres://me:a@{}@host:5432/db",
        "s3://me:a/{}@host",
        "me:{}@host:8786",
        "https://host/x?n=1&access_token={}&m=2",
        "-O3 -DAPI_KEY={} -DTILE=64",
        '-DTOKEN=\\"{}\\"',
        "-D PASSWORD='a {}'",
        "--define-macro=SECRET={}",
        "HF_TOKEN={} make",
        "curl --token {} x",
        "Command '['curl', '--token', '{}']' failed",
        "{{'api_key': '{}'}}",
        'token = "{}"',
        "Authorization: Bearer {}",
        "x-api-key: {}",
    ],
)
def test_a_secret_inside_a_value(text):
    assert SECRET not in told(text.format(SECRET))
    made = context({"source": text.format(SECRET)}, nvcc_flags=(text.format(SECRET),))
    assert SECRET not in json.dumps(made) and "<hidden:" in made["custom_settings"]["source"]
    assert redacted_context(made) == made


@pytest.mark.parametrize(
    "text",
    [
        "-DMAX_TOKEN=512 -DNUM_TOKENS=4096 -DKEY_T=uint64_t -DSORT_KEY=index",
        "https://host:8080/model@main?key=name",
        "invalid token: ')' near token = lexer.next()",
        "KeyError: 'token'",
        "/usr/lib/x.so and a/home/b",
        "image:1@sha256:0123",
    ],
)
def test_honest_text_stays(text):
    assert told(text) == text and context({"x": text})["custom_settings"] == {"x": text}


def test_a_secret_is_known_by_its_shape():
    made = context({"hub": "hf_" + "aB3" * 11, "service_key": "0123456789abcdef0123"})
    assert all(value.startswith("<hidden:") for value in made["custom_settings"].values())


def test_only_our_own_command_is_recorded_and_without_its_secrets():
    assert context(command=["train.py", "--hub", SECRET])["adaptbench"]["command"] == ["train.py"]
    given = "adaptbench diff main --build X=1 --build=Y=2 --hf-token a --api-key=b --use-token b.py --n 3"
    recorded = context({"use_token": True}, given.split())["adaptbench"]["command"]
    assert " ".join(recorded) == (
        "adaptbench diff main --build <hidden> --build=<hidden> --hf-token <hidden> --api-key=<hidden> "
        "--use-token b.py --n 3"
    )


def test_an_error_loses_each_secret_that_the_process_was_given(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "from-environment")
    monkeypatch.setattr(sys, "argv", ["train.py", "--api-key", "from-arguments"])
    context({"password": "sesame", "data": "ftp://me:from-a-url@host"})
    error = "401: from-environment from-arguments from-a-url sesame sesames"
    assert told(error) == "401: <hidden> <hidden> <hidden> <hidden> sesames"
    result = records.specialization(warnings=[{"code": "failed_round", "message": error}])
    assert "from-" not in json.dumps([redacted_entry(result), redacted_entry(records.skip(reason=error))])


def test_paths_lose_the_user_s_name_and_can_still_be_followed(home):
    assert told(f"{home}/x.py, -I{home}/inc, /tmp/torchinductor_alice/k.py, /home/bob/y.py, alice") == (
        "~/x.py, -I~/inc, /tmp/torchinductor_$USER/k.py, /home/$USER/y.py, alice"
    )
    (file := home / "lib.py").write_text("x = 1")
    frame = f'  File "{file}", line 1, in f'
    assert with_local_frames(told(frame)) == frame != told(frame)

    name = "../../alice/lib.py"
    build = {"file": name, "nvcc_version": None, "host_compiler": "gcc", "flags": [f"-I{home}"]}
    made = context(
        sources={name: digest_of(file)}, builds=[build], include_dir=(str(home),), json_out=str(file)
    )
    assert "alice" not in json.dumps(made)
    assert changed(made["environment"]["sources"], {}) == []
    file.write_text("x = 2")
    assert changed(made["environment"]["sources"], {}) == ["../../$USER/lib.py"]
    assert context({"d": "/home/a/x"})["custom_settings"] != context({"d": "/home/b/x"})["custom_settings"]


def old_file(name, home, secret=SECRET, algo="copy"):
    """As earlier releases wrote it."""
    leak = f"401 for {secret} in {home}/project/bench.py"
    parts = {
        "adaptbench": {"command": ["train.py", "--hf-token", secret]},
        "custom_settings": {"hf_token": secret},
        "settings": {"cluster": f"tcp://me:{secret}@host", "json_out": f"{home}/r.json"},
    }
    result = records.specialization(algo, warnings=[{"code": "failed_round", "message": leak}])
    failures = [records.failure(f"broken {algo}", leak, traceback=leak)]
    return str(records.write(home / name, result, failures=failures, context=parts))


def test_an_earlier_release_s_file_passes_nothing_on(home):
    old, edited = old_file("old.json", home), Path(old_file("edited.json", home, algo="other"))
    edited.write_text(edited.read_text().replace("Test CPU", "Test  CPU"))
    lines = [("export", old, "--format", name) for name in FORMATS if name not in ("flashinfer", "configs")]
    lines += [("report", old, str(edited), "-o", "-"), ("merge", old, str(edited), "-o", "-")]
    lines += [("compare", str(edited), str(edited), flag, "-") for flag in ("--json-out", "--markdown-out")]
    for line in lines:
        text = cli(*line).stdout
        assert text and SECRET not in text and str(home) not in text, line
    assert cli("merge", old, "-o", "merged.json").exit_code == 0
    assert ab.load("merged.json").warnings == [] == ab.load(old).warnings
    assert records.checksum(record := ab.load(old).record) == record["context"]["adaptbench"]["checksum"]


def test_a_changed_secret_is_noticed_and_not_shown(home):
    first, same = old_file("a.json", home), old_file("b.json", home, algo="other")
    assert (
        cli("merge", same, "-o", "b.json").exit_code
        == 0
        == cli("merge", first, "b.json", "-o", "-").exit_code
    )
    merged = cli("merge", first, old_file("c.json", home, "another-one", "other"), "-o", "-")
    compared = cli("compare", first, old_file("d.json", home, "another-one"))
    assert merged.exit_code == 2
    for said in (merged.output, compared.output):
        assert "hf_token" in said and SECRET not in said and "another-one" not in said


def test_a_run_records_no_secret_and_resumes_only_with_the_same_ones(home):
    project = Project(home / "project")
    project.write(
        """
    @host(options={"hf_token": ""})
    def fine(state): state.run(nothing)

    @host(options={"hf_token": ""})
    def broken(state): raise ValueError(f"401 for {state.options['hf_token']} in {__file__}")
    """
    )
    words = ["bench_it.py", "--repeat", "1", "--csv-out", "r.csv", f"--nvcc-flags=-DTOKEN={SECRET}"]
    done = project.run(*words, "--hf-token", SECRET, expect=1)
    assert "bench_it.py:" in done.stdout
    assert f'File "{home}/project/bench_it.py", line' in project.run("results.json", command="show").stdout
    text = Path("results.json").read_text() + Path("r.csv").read_text()
    assert "401 for <hidden> in ~/project/bench_it.py" in text and SECRET not in text and "alice" not in text

    old = project.record()
    old["context"]["custom_settings"]["hf_token"] = SECRET
    old["context"]["settings"]["nvcc_flags"] = [f"-DTOKEN={SECRET}"]
    old["summary"]["complete"] = False
    Path("results.json").write_text(json.dumps(records.sealed(old)))
    said = project.run(*words, "--resume", "--hf-token", "another-one", expect=2).stderr
    assert "hf_token was" in said and SECRET not in said and "another-one" not in said
    assert "1 of 2 are finished" in project.run(*words, "--resume", "--hf-token", SECRET, expect=1).stderr
    assert SECRET not in Path("results.json").read_text()


@pytest.mark.parametrize("text", ["Authorization: Token {}", "{{'authorization': '{}'}}", "Server=x;Pwd={};"])
def test_headers_and_connection_strings(text):
    assert told(text.format("opensesame")) == text.format("<hidden>")


def test_a_secret_that_an_error_prints_escaped():
    context({"password": (secret := "a\\b'c\"12345")})
    assert "12345" not in told(f"got {[secret]}")


def test_axis_values_lose_the_home_folder_and_passwords_and_still_pair_with_an_earlier_file(home):
    model, source = str(home / "llama"), f"https://bob:{SECRET}@models.test/x"
    project = Project(home / "project")
    project.write(f"""
        @host(axes={{"model": [{model!r}], "src": [{source!r}]}})
        def it(state, model, src):
            log(model, src)
            state.run(nothing)
    """)
    project.run(".", "--repeat", "1")
    records.write(home / "old.json", records.specialization("it", axes={"model": model, "src": source}))

    text = (project.folder / "results.json").read_text()
    assert project.log() == [[model, source]] and "alice" not in text and SECRET not in text
    (new,), (old,) = ab.load("results.json"), ab.load(home / "old.json")
    assert (new.name, new.meta) == (old.name, old.meta) and new.meta["model"] == "~/llama"
