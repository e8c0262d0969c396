# SPDX-License-Identifier: MIT
"""The installed command as users meet it, and each operation through a real mount."""

import contextlib
import errno
import fcntl
import hashlib
import json
import mmap
import os
import pty
import random
import resource
import shutil
import signal
import stat
import struct
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rtgpu
from rtgpu import paths

FIXTURE = Path(__file__).parent / "format-1"
FROM_STDIN = ("--passphrase-fd", "0")


@pytest.fixture(autouse=True)
def _in_scratch(monkeypatch, tmp_path, request):
    if not paths.command("cryptfs").exists():
        pytest.skip("cryptfs is not installed")
    on_card = request.node.get_closest_marker("gpu")
    monkeypatch.setenv("LGPU_DEVICE", "cuda" if on_card else "emulated")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURE, "vault")
    Path("phrase").write_text("format one\n")
    Path("plain").mkdir()


def cryptfs(*words, text=b"format one"):
    command = [paths.command("cryptfs"), *words]
    return subprocess.run(command, input=text, capture_output=True, start_new_session=True)


def refusal(*words, **how):
    result = cryptfs(*words, **how)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (2, b"", 1)
    return result.stderr.decode()


def skip_if_refused(errors):
    if b"cannot mount at" in errors:
        pytest.skip(errors.decode())


def listing(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def is_mounted():
    return f" {Path.cwd()}/plain " in Path("/proc/self/mounts").read_text()


@contextlib.contextmanager
def mounted(*options, volume="vault"):
    command = [paths.command("cryptfs"), "mount", volume, "plain", "--passphrase-file", "phrase"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *options], **pipes) as server:
        try:
            if not server.stdout.readline():
                errors = server.stderr.read()
                skip_if_refused(errors)
                pytest.fail(errors.decode())
            yield server
        finally:
            server.terminate()
        assert (server.communicate()[1], server.returncode) == (b"", 0)
    assert not is_mounted()


def test_init_follows_the_documented_format_and_replaces_nothing():
    assert cryptfs("init", "new", "--cost", "11", *FROM_STDIN).returncode == 0
    header = Path("new/cryptfs.header").read_bytes()
    *fields, salt, verifier, checksum = struct.unpack("<8s4I32s32s32s", header)
    assert fields == [b"cryptfs\0", 1, 11, 8, 1]
    assert verifier == hashlib.scrypt(b"format one", salt=salt, n=2**11, r=8, p=1, dklen=96)[64:]
    assert checksum == hashlib.sha256(header[:-32]).digest()
    assert salt not in Path("vault/cryptfs.header").read_bytes()

    assert "is a volume already" in refusal("init", "new", *FROM_STDIN)
    assert Path("new/cryptfs.header").read_bytes() == header
    assert "is not empty" in refusal("init", ".", *FROM_STDIN)


@pytest.mark.parametrize(
    ("words", "text", "message"),
    [
        ("mount vault plain --passphrase-fd 0", b"format two", "wrong passphrase for vault"),
        ("mount vault plain", b"format one", "there is no terminal"),
        ("mount vault plain --passphrase=secret", b"", "no option '--passphrase'"),
        ("mount vault plain --passphrase-fd 3", b"", "descriptor 3 is not open"),
        ("mount vault plain --cipher rot13", b"", "gpu or cpu"),
        ("mount plain vault", b"", "plain is not a volume"),
        ("mount vault absent", b"", "no such folder"),
        ("mount vault vault/files/folder", b"", "is in the volume"),
        ("init new --passphrase-fd 0", b"\nword", "is empty"),
        ("init new --passphrase-fd 0", b"x" * 5000, "longer than 1000 bytes"),
        ("init new --passphrase-fd 0", "word".encode("utf-16"), "UTF-8"),
        ("init new --passphrase-file absent", b"", "cannot open absent"),
        ("init", b"", "one folder"),
    ],
    ids=range(13),
)
def test_bad_input_gets_one_message_and_makes_nothing(words, text, message):
    assert message in refusal(*words.split(), text=text)
    assert listing() == ["phrase", "plain", "vault"]
    assert not is_mounted()


def test_a_damaged_header_is_told_from_a_later_format_and_from_a_typo():
    path = Path("vault/cryptfs.header")
    good = path.read_bytes()
    path.chmod(0o600)
    for bad in (b"", good[:-1], good + b"\n", good[:30] + bytes([good[30] ^ 1]) + good[31:]):
        path.write_bytes(bad)
        assert "is damaged" in refusal("mount", "vault", "plain", *FROM_STDIN)
    path.write_bytes(good[:8] + b"\2" + good[9:])
    assert "format 2, which needs a later" in refusal("mount", "vault", "plain", *FROM_STDIN)


@pytest.mark.parametrize(("again", "status"), [(b"format one", 0), (b"format eno", 2)])
def test_the_terminal_is_asked_twice_and_shows_no_passphrase(again, status):
    ours, its = pty.openpty()
    command = ["setsid", "--ctty", paths.command("cryptfs"), "init", "new", "--cost=10"]
    shown = b""
    with subprocess.Popen(command, stdin=its, stdout=its, stderr=its) as child:
        os.close(its)
        with contextlib.suppress(OSError), os.fdopen(ours, "r+b", buffering=0) as terminal:
            while piece := terminal.read(1):
                shown += piece
                if shown.endswith((b"New passphrase: ", b"Once more: ")):
                    await_no_echo(terminal)
                    terminal.write((again if b"more" in shown else b"format one") + b"\n")
    assert (child.returncode, Path("new").exists()) == (status, status == 0)
    assert b"Once more" in shown
    assert b"format" not in shown


def await_no_echo(terminal):
    while termios.tcgetattr(terminal)[3] & termios.ECHO:
        time.sleep(0.01)


def check_remounting():
    generator = random.Random(1)
    sizes = (0, 1, 15, 16, 17, 4095, 4097, 2**20 + 33)
    contents = {Path("plain", str(size)): generator.randbytes(size) for size in sizes}
    for cipher in ("gpu", "cpu", "gpu"):
        with mounted("--cipher", cipher):
            assert Path("plain/short").read_text() == "hello\n"
            for path, content in contents.items():
                if path.exists():
                    assert path.read_bytes() == content
                    os.truncate(path, len(content) // 2)
                    os.truncate(path, len(content) + 5)
                    content = content[: len(content) // 2].ljust(len(content) + 5, b"\0")
                    with path.open("ab") as file:
                        file.write(b"appended")
                    contents[path] = content + b"appended"
                else:
                    path.write_bytes(content)
    assert b"appended" not in Path("vault/files/17").read_bytes()


def test_odd_sizes_and_truncation_survive_remounting_with_the_other_cipher():
    check_remounting()


@pytest.mark.gpu
def test_a_card_serves_a_mount():
    if why := rtgpu.probe_host().why_no_cuda:
        pytest.skip(why)
    check_remounting()


def test_names_links_and_attributes_behave_and_last():
    names = {f"{index} é\n" + "n" * (index % 240) for index in range(400)}
    with mounted(), contextlib.chdir("plain"):
        Path("many").mkdir()
        for name in names:
            Path("many", name).touch()
        os.link("short", "hard")
        Path("soft").symlink_to("/nowhere")
        os.link("soft", "soft too", follow_symlinks=False)
        os.mkfifo("pipe")
        with (
            Path("short").open("rb", buffering=0) as old,
            Path("hard").open("r+b", buffering=0) as link,
        ):
            assert old.read() == b"hello\n"
            Path("empty").replace("short")
            link.write(b"J")
            os.fsync(link)
            assert os.pread(old.fileno(), 9, 0) == b"Jello\n"
            with mmap.mmap(link.fileno(), 0) as memory:
                memory[4:5] = b"y"
                memory.flush()
        Path("hard").chmod(0o604)
        os.utime("hard", ns=(1, 10**18 + 7))
        os.utime("soft", ns=(1, 5), follow_symlinks=False)
        with pytest.raises(OSError, match="not empty"):
            Path("folder").rmdir()
        Path("folder").rename("many/moved")
        assert os.statvfs(".").f_blocks == os.statvfs("..").f_blocks
    with mounted(), contextlib.chdir("plain"):
        assert listing() == ["hard", "many", "pipe", "short", "soft", "soft too"]
        assert listing("many") == sorted({*names, "moved"})
        assert (Path("hard").read_text(), Path("short").read_text()) == ("Jelly\n", "")
        hard, soft = Path("hard").stat(), os.lstat("soft too")
        assert (hard.st_mode, hard.st_mtime_ns, hard.st_size) == (0o100604, 10**18 + 7, 6)
        assert (soft.st_nlink, soft.st_mtime_ns, str(Path("soft too").readlink())) == (
            2,
            5,
            "/nowhere",
        )
        assert stat.S_ISFIFO(Path("pipe").stat().st_mode)


def test_appenders_lose_nothing_and_holes_take_no_space():
    def append(letter):
        with Path("plain/log").open("ab", buffering=0) as log:
            for _ in range(40):
                log.write(letter * 10 + b"\n")

    with mounted():
        with ThreadPoolExecutor() as pool:
            list(pool.map(append, (b"a", b"b", b"c")))
        with Path("plain/sparse").open("wb", buffering=0) as sparse:
            os.pwrite(sparse.fileno(), b"end", 10**9)
    with mounted(), Path("plain/sparse").open("rb", buffering=0) as sparse:
        lines = Path("plain/log").read_text().split()
        assert sorted(lines) == [letter * 10 for letter in "abc" for _ in range(40)]
        assert os.pread(sparse.fileno(), 9999, 10**9 - 5000) == bytes(5000) + b"end"
        assert os.fstat(sparse.fileno()).st_blocks * 512 < 10**7


def test_a_write_that_does_not_fit_fails_and_the_server_goes_on():
    with mounted() as server:
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (2**16, 2**16))
        with (
            pytest.raises(OSError, match=os.strerror(errno.EFBIG)),
            Path("plain/short").open("ab") as f,
        ):
            f.write(b"x" * 10**5)
    with mounted():
        assert Path("plain/short").read_bytes().rstrip(b"x") == b"hello\n"


def test_a_volume_mounts_once_and_a_signal_ends_it_under_an_open_file():
    with mounted() as server:
        Path("other").mkdir()
        assert "mounted already" in refusal("mount", "vault", "other", *FROM_STDIN)
        held = os.open("plain/short", os.O_WRONLY)
        os.write(held, b"y")
        server.send_signal(signal.SIGINT)
        assert server.wait() == 0
        with contextlib.suppress(OSError):
            os.close(held)
    with mounted():
        assert Path("plain/short").read_text() == "yello\n"


@pytest.mark.skipif(not shutil.which("fusermount3"), reason="there is no fusermount3")
def test_it_goes_to_the_background_and_ends_at_an_unmount():
    notepad = b"\xef\xbb\xbfformat one\r\n"
    result = cryptfs("mount", "vault", "plain", "--background", *FROM_STDIN, text=notepad)
    skip_if_refused(result.stderr)
    try:
        assert (result.returncode, b"the emulated GPU" in result.stdout) == (0, True)
        assert Path("plain/short").read_text() == "hello\n"
    finally:
        subprocess.run(["fusermount3", "-u", "plain"], check=True)
    with Path("vault/cryptfs.header").open("rb") as header:
        fcntl.flock(header, fcntl.LOCK_EX)  # the server holds it to its end


def test_without_its_gpu_it_mounts_nothing(monkeypatch):
    monkeypatch.setenv("LGPU_DOMAIN", f"absent-{os.getpid()}")
    result = cryptfs("mount", "vault", "plain", "--background", *FROM_STDIN)
    assert (result.returncode, b"absent-" in result.stderr, is_mounted()) == (3, True, False)


def test_the_benchmark_labels_its_run_and_cleans_up(monkeypatch):
    monkeypatch.setenv("TMPDIR", str(Path("plain").resolve()))
    command = [paths.helper("bench-cryptfs"), "--quick"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    figures = result["figures"]
    assert result["hardware"] == "emulated"
    assert ("was mounted" in result["notes"][0]) == figures["cryptfs_mounted"]
    for arm in ("", "driver_"):
        alone = sum(result["raw"][f"{arm}cryptfs_write_mb_per_s"]) / 2
        share = figures[f"{arm}cryptfs_beside_hogs_mb_per_s"] / alone
        assert figures[f"{arm}cryptfs_share"] == pytest.approx(share)
        assert figures[f"{arm}hog_kernels"] == min(result["raw"][f"{arm}hog_kernels"])
    assert listing("plain") == []
