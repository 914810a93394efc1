"""Makes a suite with one round trip for each of a user's tools."""

from collections.abc import Sequence

from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import encode
from toolprobe.schema.examples import NoValueError, example_arguments
from toolprobe.schema.walk import has_type
from toolprobe.suite.document import Document
from toolprobe.suite.load import make_informational, select_probes
from toolprobe.suite.models import CallSpec, Probe, Suite, ToolSpec
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.suite.tool_files.definitions import FoundTools, merge_tools
from toolprobe.suite.tool_files.lint import warnings
from toolprobe.text import some

_MANY_TOKENS = 100_000
_ADD_EXAMPLE_HINT = (
    'Check that its rules can be met, and add "examples": [...] with a valid value there or at the'
    " schema's root."
)
_WRAP_HINT = "Arguments are always an object, so make this schema a property of one."


def suite_from_tools(
    documents: Sequence[Document], patterns: Sequence[str], informational: Sequence[str] = ()
) -> tuple[Suite, list[str]]:
    """Returns the suite, and notes that the user should read before it runs."""
    found = merge_tools(documents)
    tools = {TOOL_PREFIX + tool.name: tool for tool in found.tools}
    suite = Suite(name="tools", tools=found.tools, probes=[Probe(id=name) for name in tools])
    patterns = [each if each.startswith(TOOL_PREFIX) else TOOL_PREFIX + each for each in patterns]
    # An informational tool is like the smoke suite's edit-tool: known-good routes must pass it.
    chosen = select_probes(make_informational(suite, informational, "known-good"), patterns).probes
    probes = [_probe(probe, tools[probe.id], found) for probe in chosen]
    skipped = [f"Skipped {probe.id}. {probe.skip}" for probe in probes if probe.skip]
    if len(skipped) == len(probes):
        sources = some([document.path for document in documents])
        raise ToolprobeError(f"{sources}: no tool can be probed. {skipped[0]}")
    notes = [*skipped, *warnings(found.tools), *_notes(found, len(probes) - len(skipped))]
    return suite.model_copy(update={"probes": probes}), notes


def _probe(probe: Probe, tool: ToolSpec, found: FoundTools) -> Probe:
    requirement = f"The route calls {tool.name} as asked, and uses its result."
    probe = probe.model_copy(
        update={"requirement": requirement, "tools": "all", "tool_choice": "auto"}
    )
    try:
        arguments = example_arguments(tool.parameters, found.examples[tool.name])
    except NoValueError as error:
        is_object = has_type({"type": "object"} | tool.parameters, "object")
        remedy = _ADD_EXAMPLE_HINT if is_object else _WRAP_HINT
        return probe.model_copy(update={"skip": f"{error} {remedy}"})
    calls = [CallSpec(tool=tool.name, arguments=arguments)]
    cap = min(64 + len(encode([tool.name, arguments])) // 2, 100_000)
    return probe.model_copy(update={"calls": calls, "max_tokens": cap})


def _notes(found: FoundTools, probes: int) -> list[str]:
    notes = found.notes()
    sizes = (len(encode(tool.model_dump(exclude={"namespace"}))) for tool in found.tools)
    tokens = 2 * probes * sum(sizes) // 4
    if tokens > _MANY_TOKENS and probes > 1:
        notes.append(
            f"Each of {probes} probes sends all {len(found.tools)} tools twice: about {tokens:,}"
            " prompt tokens for each route. To probe fewer, use --probe tool/NAME."
        )
    return notes
