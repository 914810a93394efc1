"""Find out, with evidence, which routes really call your tools."""
