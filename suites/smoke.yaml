# Copy this file, edit it, and run it with `toolprobe run ./my-suite.yaml`.
# docs/suites.md describes every key.
name: smoke
description: Three round trips and one unforced call, which show whether a route calls tools at all.

tools:
  - name: request_code_context
    description: Request more of the project's code.
    parameters:
      type: object
      properties:
        token_budget: {type: integer, description: The most tokens to return.}
        hint: {type: string, description: What to look for.}
      required: [token_budget, hint]

  - name: get_file_metadata
    description: Get a file's size and modification time.
    parameters:
      type: object
      properties:
        file_path: {type: string, description: The file's path.}
      required: [file_path]

  - name: apply_code_edit
    description: Replace a range of bytes in a file.
    parameters:
      type: object
      properties:
        file_path: {type: string, description: The file's path.}
        start_byte: {type: integer, description: The first byte to replace.}
        end_byte: {type: integer, description: The byte after the last one to replace.}
        replacement: {type: string, description: The new text.}
      required: [file_path, start_byte, end_byte, replacement]

probes:
  - id: simple-tool
    requirement: The route makes a simple call and uses its result.
    stage: 1
    calls:
      - tool: request_code_context
        arguments: {token_budget: 256, hint: parser}

  - id: metadata-tool
    requirement: The route passes a path to a tool and uses its result.
    stage: 2
    calls:
      - tool: get_file_metadata
        arguments: {file_path: /tmp/notes.txt}

  - id: edit-tool
    requirement: The route calls a tool that changes a file.
    stage: 3
    gating: known-good
    calls:
      - tool: apply_code_edit
        arguments: {file_path: /tmp/notes.txt, start_byte: 0, end_byte: 5, replacement: hello}

  - id: auto-call
    requirement: The route calls a tool without being forced to, as an agent needs it to.
    stage: 3
    tool_choice: auto
    result: none
    calls:
      - tool: get_file_metadata
        arguments: {file_path: /tmp/notes.txt}
