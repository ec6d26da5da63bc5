"""PostgreSQL and PgBouncer on loopback, from Debian's or Homebrew's packages."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.servers import free_port, program

PASSWORD = "a-password-for-tests"

_OFF_THE_PATH = (
    *("usr/lib/postgresql/*/bin", "usr/sbin"),
    *("opt/homebrew/opt/postgres*/bin", "usr/local/opt/postgres*/bin"),
)
_USER = {"user": "nobody"} if os.geteuid() == 0 else {}  # neither program runs as root


def postgres_program(name):
    found = [file for folder in _OFF_THE_PATH for file in Path("/").glob(f"{folder}/{name}")]
    return program(*sorted(map(str, found), reverse=True), name)


class PostgresServer:
    """Use it in a `with`. `settings` are the server's, and by default spare the disk."""

    def __init__(self, settings=("fsync=off",)):
        self.port = free_port()
        self.url = self.url_for(self.port)
        self._settings = [*settings, "listen_addresses=127.0.0.1", "unix_socket_directories="]

    def __enter__(self):
        initdb = [postgres_program("initdb"), "data", "--username=postgres", "--no-sync"]
        initdb += ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C"]
        self.folder = _folder_with(password=PASSWORD)
        subprocess.run(initdb, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **_USER)
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    @staticmethod
    def url_for(port, user="postgres", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{port}/postgres"

    def start(self):
        command = [postgres_program("postgres"), "-D", "data", "-p", str(self.port)]
        command += [f"--{setting}" for setting in self._settings]
        self.process = _started(command, self.folder, "ready to accept")
        return self

    def stop(self):
        """As in a crash: the next start has to recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def sql(self, statements):
        with psycopg.connect(self.url, autocommit=True) as db:
            cursor = db.execute(statements)
            return cursor.fetchall() if cursor.description else None

    def empty(self):
        """It also ends the connections that earlier tests left."""
        self.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid();"
            "DROP SCHEMA IF EXISTS tierline CASCADE"
        )


@contextmanager
def pgbouncer(server):
    """The URL of a transaction pooler in front of the server, with two connections to share."""
    port = free_port()
    settings = f"""
[databases]
postgres = host=127.0.0.1 port={server.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 2
"""
    command = [postgres_program("pgbouncer"), "settings"]
    folder = _folder_with(settings=settings, users=f'"postgres" "{PASSWORD}"\n')
    process = _started(command, folder, "process up")
    try:
        yield server.url_for(port)
    finally:
        process.kill()
        process.wait()
        shutil.rmtree(folder)


def _folder_with(**files):
    """Not under pytest's own, which another user may not enter."""
    folder = Path(tempfile.mkdtemp(prefix="tierline-postgres-"))
    for name, text in files.items():
        (folder / name).write_text(text)
    if _USER:
        shutil.chown(folder, **_USER)
    return folder


def _started(command, folder, sign):
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True, **_USER)
    lines = []
    for line in process.stderr:
        lines.append(line)
        if sign in line:
            threading.Thread(target=_drain, args=[process.stderr], daemon=True).start()
            return process
    raise AssertionError(f"{command[0]} did not start:\n{''.join(lines)}")


def _drain(log):
    with log:
        for _ in log:
            pass
