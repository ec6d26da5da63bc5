"""Shows the notices that the functions send, which moto would take without a word."""

import json
import time

import click

from tierline.runtime.eventbridge import SOURCE
from tierline_cli.local.http import App, HttpRequest, HttpResponse
from tierline_cli.output import printable


def showing_notices(aws: App) -> App:
    def app(request: HttpRequest) -> HttpResponse:
        response = aws(request)
        if request.header("X-Amz-Target") == "AWSEvents.PutEvents" and response.status == 200:
            for entry in json.loads(request.body)["Entries"]:
                if entry.get("Source") == SOURCE:
                    click.echo(f"{time.strftime('%X')}  notice  {printable(entry['Detail'])}")
        return response

    return app
