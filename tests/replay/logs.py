"""One request, as each server would log it."""

import json
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

NOON = datetime(2030, 1, 15, 12, tzinfo=UTC)


class Hit(NamedTuple):
    path: str = "/api/search"
    address: str = "203.0.113.7"
    at: datetime = NOON
    method: str = "GET"
    user: str = "-"
    forwarded: str = "-"

    def later(self, **span):
        return self._replace(at=self.at + timedelta(**span))


def common(hit):
    when = f"{hit.at:%d/%b/%Y:%H:%M:%S %z}"
    return f'{hit.address} - {hit.user} [{when}] "{hit.method} {hit.path} HTTP/1.1" 200 512'


def combined(hit):
    return f'{common(hit)} "https://example.com/" "Mozilla/5.0 (X11; Linux)"'


def nginx(hit):
    return f'{combined(hit)} "{hit.forwarded}" 0.012'


def virtual_host(hit):
    return f"api.example.com:443 {combined(hit)}"


def alb(hit):
    return (
        f"h2 {hit.at:%Y-%m-%dT%H:%M:%S.%f}Z app/api/1a2b3c {hit.address}:40312 10.0.0.5:80 0.001 "
        f'0.020 0.000 200 200 120 512 "{hit.method} https://example.com:443{hit.path} HTTP/2.0" '
        '"curl/8.5.0" - - arn:aws:elasticloadbalancing:::targetgroup/api/1 "Root=1-2-3" "-" "-" 0'
    )


def _edge_fields(hit):
    path, _, query = hit.path.partition("?")
    return {
        "date": f"{hit.at:%Y-%m-%d}",
        "time": f"{hit.at:%H:%M:%S}",
        "x-edge-location": "GRU1-C1",
        "sc-bytes": "512",
        "c-ip": hit.address,
        "cs-method": hit.method,
        "cs(Host)": "d1.cloudfront.net",
        "cs-uri-stem": path.replace("%", "%25"),
        "sc-status": "200",
        "cs(Referer)": "-",
        "cs(User-Agent)": "curl/8.5.0",
        "cs-uri-query": query or "-",
        "cs(Cookie)": "-",
        "x-edge-result-type": "Miss",
        "x-edge-request-id": "abc==",
        "x-host-header": "api.example.com",
        "cs-protocol": "https",
        "cs-bytes": "120",
        "time-taken": "0.020",
        "x-forwarded-for": hit.forwarded.replace(" ", "%20"),
        "ssl-protocol": "TLSv1.3",
    }


def cloudfront(hit):
    return "\t".join(_edge_fields(hit).values())


def cloudfront_json(hit):
    return json.dumps(_edge_fields(hit))


def api_gateway(hit, **changes):
    record = {
        "requestId": "c6af9ac6",
        "ip": hit.address,
        "user": hit.user,
        "requestTime": f"{hit.at:%d/%b/%Y:%H:%M:%S %z}",
        "httpMethod": hit.method,
        "path": f"/prod{hit.path.partition('?')[0]}",
        "stage": "prod",
        "xForwardedFor": hit.forwarded,
        "status": "200",
    }
    return json.dumps({k: v for k, v in (record | changes).items() if v is not None})


def api_gateway_in_millis(hit):
    return api_gateway(hit, requestTimeEpoch=round(hit.at.timestamp() * 1000))


def caddy(hit):
    request = {
        "remote_ip": hit.address,
        "client_ip": hit.address,
        "method": hit.method,
        "uri": hit.path,
        "headers": {"X-Forwarded-For": hit.forwarded.split(", "), "Accept": ["*/*"]},
    }
    user = hit.user.strip("-")
    return json.dumps({"ts": hit.at.timestamp(), "request": request, "user_id": user, "size": 2})


def traefik(hit):
    record = {
        "ClientHost": hit.address,
        "ClientUsername": hit.user,
        "RequestAddr": "api.example.com",
        "RequestMethod": hit.method,
        "RequestPath": hit.path,
        "StartUTC": f"{hit.at:%Y-%m-%dT%H:%M:%S.%f}000Z",
        "time": f"{hit.later(seconds=2).at:%Y-%m-%dT%H:%M:%S}Z",
    }
    return json.dumps(record)


def cloudflare(hit):
    record = {
        "ClientIP": hit.address,
        "ClientRequestMethod": hit.method,
        "ClientRequestURI": hit.path,
        "EdgeStartTimestamp": round(hit.at.timestamp() * 1000) * 10**6,
    }
    return json.dumps(record)


def nginx_json(hit, **changes):
    record = {
        "time_local": f"{hit.at:%d/%b/%Y:%H:%M:%S %z}",
        "remote_addr": hit.address,
        "remote_user": hit.user,
        "request": f"{hit.method} {hit.path} HTTP/1.1",
        "request_time": "0.012",
        "http_x_forwarded_for": hit.forwarded,
    }
    return json.dumps({k: v for k, v in (record | changes).items() if v is not None})


def iso_time(hit):
    return combined(hit).replace(f"{hit.at:%d/%b/%Y:%H:%M:%S %z}", hit.at.isoformat())


FORMATS = [
    *(common, combined, nginx, virtual_host, iso_time, alb, cloudfront),
    *(cloudfront_json, api_gateway, caddy, traefik, cloudflare, nginx_json),
]


def log_of(hits, format=combined):
    return "".join(f"{format(hit)}\n" for hit in hits)
