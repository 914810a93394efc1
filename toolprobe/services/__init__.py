"""Who we talk to. A service lists routes, authenticates and pins."""

from toolprobe.services.anthropic import Anthropic
from toolprobe.services.base import Service
from toolprobe.services.openai import OpenAI
from toolprobe.services.openrouter import OpenRouter

SERVICES: dict[str, Service] = {s.name: s for s in (OpenRouter(), OpenAI(), Anthropic())}
DEFAULT = SERVICES["openrouter"]
"""Used when no base URL is given. The demo imitates it."""
COMPATIBLE = SERVICES["openai"]
"""Used at a host that is no service's own."""
