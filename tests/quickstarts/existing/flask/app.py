"""An app before its quickstart, with sessions."""

import flask

app = flask.Flask(__name__)
app.secret_key = "for-tests"


@app.get("/login/<int:number>")
def login(number):
    flask.session["user_id"] = number
    return {}


@app.get("/api/search")
def search():
    return {}
