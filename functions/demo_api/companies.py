"""Made-up companies for the demo. None exists, and the registration numbers are not valid."""

import unicodedata
from itertools import product

Company = dict[str, str]

_TRADES = ("Padaria", "Livraria", "Oficina", "Farmácia", "Floricultura", "Marcenaria")
_NAMES = ("Lua Quadrada", "Vento Azul", "Pedra Leve", "Sol de Papel", "Maré Miúda")
_CITIES = ("São Paulo", "Recife", "Curitiba", "Belém", "Salvador", "Goiânia", "Porto Alegre")

COMPANIES: list[Company] = [
    {
        "cnpj": f"00.000.{number:03}/0000-00",
        "name": f"{trade} {name}",
        "trade": trade,
        "city": _CITIES[number % len(_CITIES)],
    }
    for number, (trade, name) in enumerate(product(_TRADES, _NAMES), 1)
]


def search(query: str) -> list[Company]:
    words = _plain(query).split()
    texts = ((company, _plain(" ".join(company.values()))) for company in COMPANIES)
    return [company for company, text in texts if all(word in text for word in words)]


def by_number(cnpj: str) -> Company | None:
    return next((each for each in COMPANIES if _digits(each["cnpj"]) == _digits(cnpj)), None)


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))
