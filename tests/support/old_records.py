"""Stores that hold what an earlier release wrote."""

import json

import boto3
import redis

from tierline.stores import open_store


def store_with(samples, kind, url):
    """Puts the records in as they were dumped, past all of today's code."""
    records = map(json.loads, (samples / f"{kind}.jsonl").read_bytes().splitlines())
    if kind == "redis":
        with redis.Redis.from_url(url) as client:
            client.mset(dict(records))
    else:
        client = boto3.client("dynamodb")
        for item in records:
            client.put_item(TableName=url.split("/")[-1], Item=item)
    return open_store(url, 30)
