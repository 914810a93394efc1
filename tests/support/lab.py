"""A loopback stand-in for OpenRouter, and the commands that go to it."""

from tests.support.command import toolprobe
from tests.support.server import Server
from toolprobe.demo.routes import Endpoint

MODEL = "lab/model"


class Lab(Server):
    @classmethod
    def of(cls, *endpoints, latency=0.0, intercept=None, **behaviours):
        """Each keyword is a tag of lab/model with its behaviour; None behaves well."""
        named = [Endpoint(MODEL, tag, b or (lambda turn: None)) for tag, b in behaviours.items()]
        return cls([*endpoints, *named], latency, intercept)

    @property
    def connection(self):
        return ["--base-url", self.url, "--service", "openrouter"]

    def command(self, name, *args):
        return toolprobe(name, *args, *self.connection)

    def run(self, *args):
        """`toolprobe run --json`, on every route unless the arguments select some."""
        chosen = {"--model", "--provider", "--max-price", "--baseline"} & set(map(str, args))
        return self.command("run", *args, *([] if chosen else ["--all"]), "--json")
