"""Shows how a fixed request differs from the one that failed."""

import json
import re
from difflib import unified_diff

from toolprobe.advice.explain.experiments import Result
from toolprobe.text import clip, printable

_MOST_LINES = 60
_CODE = re.compile(r'(?<=code_word\\": \\")\w+')
_ID = re.compile(r'("(?:\w+_)?(?:id|signature|encrypted_content)": )"[^"]{6,}"')


def request_diff(before: Result, after: Result, change: str) -> str:
    """Of the same leg in both, without the ids and code words that differ in every trial."""
    later = bool(before.symptom and before.symptom.after_result)
    old, new = (_lines(each, later=later, ids="call-id" in change) for each in (before, after))
    lines = list(unified_diff(old, new, n=2, lineterm=""))[2:]
    lines = ["..." if line.startswith("@@") else clip(line, 160) for line in lines][1:]
    more = [f"... and {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
    return printable("\n".join(lines[:_MOST_LINES] + more))


def _lines(result: Result, *, later: bool, ids: bool) -> list[str]:
    bodies = [json.loads(body) for body in result.bodies]
    sizes = [len(body.get("messages") or body["input"]) for body in bodies]
    chosen = next((n for n, size in enumerate(sizes) if later and size > sizes[0]), 0)
    text = _CODE.sub("...", json.dumps(bodies[chosen], indent=1, ensure_ascii=False))
    return (text if ids else _ID.sub(r'\1"..."', text)).splitlines()
