"""Pure checks that turn a reply into a finding."""
