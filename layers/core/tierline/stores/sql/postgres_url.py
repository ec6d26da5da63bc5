"""An app's own DATABASE_URL, as hosts and other libraries spell it, for libpq."""

import re
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from tierline.errors import SettingsError

DEFAULT_CONNECTIONS = 10

# Prisma's, Supabase's, asyncpg's and SQLAlchemy's. None of them bears on how tierline connects.
_OF_OTHER_CLIENTS = {
    *("pgbouncer", "schema", "supa", "connection_limit", "pool_timeout", "socket_timeout"),
    *("statement_cache_size", "prepared_statement_cache_size", "prepare_threshold"),
    *("uselibpqcompat", "search_path", "currentSchema", "async_fallback"),
}
_SSL_MODES = {"true": "require", "1": "require", "no-verify": "require", "false": "disable"}
_URL = re.compile(
    # A password is not always escaped. It reaches to the last @ that is not in an option.
    r"[\w+]+://(?:(?P<user>[^:/?]*)(?::(?P<password>(?!\d+/[^@]*\?).*?))?@)?"
    r"(?P<place>[^@?]*/[^@?]*(?=\?\w+=)|[^@?]*(?=[^@]*$))(?:\?(?P<query>.*))?",
    re.DOTALL,
)


class PostgresUrl(NamedTuple):
    options: dict[str, Any]
    most_connections: int

    def without_password(self, text: object) -> str:
        password, line = self.options.get("password"), " ".join(str(text).split())
        return line.replace(password, "…") if password else line


def read_url(url: str) -> PostgresUrl:
    """No error quotes the URL, or any value in it."""
    try:
        if not (parts := _URL.fullmatch(url.strip())):
            raise ValueError
        options = conninfo_to_dict(f"postgresql://{parts['place']}")
        if not re.fullmatch(r"[\d,]*", str(options.get("port", ""))):  # a password, with no host
            raise ValueError
        query = dict(parse_qsl((parts["query"] or "").replace("+", "%2B")))
        if (most := int(query.pop("max_connections", DEFAULT_CONNECTIONS))) < 1:
            raise ValueError
    except (ValueError, psycopg.Error):
        raise SettingsError(
            "The PostgreSQL URL must be postgresql://user:password@host:port/database, and any "
            "max_connections a number above 0."
        ) from None
    options |= {name: unquote(parts[name]) for name in ("user", "password") if parts[name]}
    if mode := query.pop("ssl", "") or query.get("sslmode"):
        query["sslmode"] = _SSL_MODES.get(mode.lower(), mode)
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    if unknown := sorted(query.keys() - known - _OF_OTHER_CLIENTS):
        raise SettingsError(f"The PostgreSQL URL has the option {unknown[0]!r:.40}. Remove it.")
    defaults = {"application_name": "tierline", "connect_timeout": 10}
    if "," in str(options.get("host")):
        defaults["target_session_attrs"] = "read-write"
    return PostgresUrl(defaults | options | {k: v for k, v in query.items() if k in known}, most)
