"""An app before its quickstart, with tokens of its own."""

from types import SimpleNamespace

from fastapi import FastAPI

app, tokens = FastAPI(), {f"Bearer opaque-{number}": number for number in (7, 42)}


def find_user(authorization):
    return SimpleNamespace(id=tokens[authorization]) if authorization in tokens else None


@app.get("/login/{number}")
def login(number: int):
    return {"Authorization": f"Bearer opaque-{number}"}


@app.get("/api/search")
def search():
    return {}
