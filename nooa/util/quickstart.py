"""All that a first script needs: `from nooa.util.quickstart import *`.

The model is the one named by NOOA_MODEL, else one for whichever provider's key is set, else the embedded one.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from typing import Any

from pydantic import BaseModel, Field

from nooa.agent import Agent
from nooa.agentdoc import hidden
from nooa.decorators import strategy
from nooa.strategies import CodeActStrategy, PredictStrategy
from nooa.unifiedllm import transport
from nooa.unifiedllm.registry import MODEL_FOR_KEY, get_llm_client
from nooa.util.valuables import Artwork, Collectible, Jewelry, StockHolding

__all__ = [
    "MODEL",
    "Agent",
    "Artwork",
    "BaseModel",
    "CodeActStrategy",
    "Collectible",
    "Field",
    "Jewelry",
    "PredictStrategy",
    "StockHolding",
    "asyncio",
    "autorun",
    "llm",
    "strategy",
]

MODEL = os.environ.get("NOOA_MODEL") or next(
    (model for key, model in MODEL_FOR_KEY.items() if os.environ.get(key)), "local"
)
llm = get_llm_client(MODEL)


def autorun(main: Callable[[], Coroutine[Any, Any, Any]]) -> Callable[[], Coroutine[Any, Any, Any]]:
    """Hide an async function from the model, and run it now, unless the optimizer is loading the file."""
    hidden(main)
    if transport.current().runs_scripts:
        asyncio.run(main())
    return main
