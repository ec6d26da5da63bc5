"""A streamed answer that is charged by the token. It needs FastAPI 0.118 or later.

From this folder: uvicorn app:app --no-proxy-headers
Then: curl -iN 'http://127.0.0.1:8000/api/complete?prompt=one+two+three'
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, Request
from fastapi.responses import StreamingResponse

from tierline import Limiter
from tierline.asgi import QuotaMiddleware

limiter = Limiter.from_file(Path(__file__).with_name("tierline.toml"))

app = FastAPI()
app.add_middleware(QuotaMiddleware, limiter=limiter)


@dataclass
class Tally:
    tokens: int = 0


def settled_afterwards(request: Request) -> Iterator[Tally]:
    """FastAPI runs the end of this in a thread, once the stream has ended, failed or been cut."""
    tally = Tally()
    try:
        yield tally
    finally:
        limiter.settle(request.state.tierline, tally.tokens)


async def model(prompt: str) -> AsyncIterator[str]:
    """Stands for your language model. It says the prompt back, a word at a time."""
    for word in prompt.split():
        await asyncio.sleep(0)
        yield f"{word} "


@app.get("/api/complete")
async def complete(
    prompt: str, tally: Annotated[Tally, Depends(settled_afterwards)]
) -> StreamingResponse:
    async def counted() -> AsyncIterator[str]:
        async for token in model(prompt):
            tally.tokens += 1
            yield token

    return StreamingResponse(counted(), media_type="text/plain")
