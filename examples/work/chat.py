"""A WebSocket that pays for each message. From this folder: uvicorn chat:app

Connect to /chat with the header X-API-Key, and a key from: tierline key create user:42
"""

import asyncio
from pathlib import Path

from fastapi import FastAPI, WebSocket

from tierline import Limiter
from tierline.asgi import QuotaMiddleware

limiter = Limiter.from_file(Path(__file__).with_name("tierline.toml"))

app = FastAPI()
app.add_middleware(QuotaMiddleware, limiter=limiter)


@app.websocket("/chat")
async def chat(socket: WebSocket) -> None:
    await socket.accept()
    async for text in socket.iter_text():
        # So a block or a revoked key also stops a socket that is already open.
        paid = await asyncio.to_thread(limiter.spend, socket.state.tierline, 1, name="chat")
        if paid.allowed:
            await socket.send_json({"reply": text.upper(), "remaining": paid.remaining})
        else:
            await socket.send_json({"refused": paid.status, "retry_after": paid.retry_after})
