# These tools really run, in a fresh temporary folder, and the verdict comes from its files.
# docs/suites.md describes every key.
name: agent
description: Small jobs with real file tools, judged by their effect.

tools:
  - name: list_files
    description: List the files in the workspace.

  - name: read_file
    description: Read a file.
    parameters:
      type: object
      properties:
        path: &path {type: string, description: A path relative to the workspace.}
      required: [path]

  - name: write_file
    description: Create a file, or replace all of its content.
    parameters:
      type: object
      properties:
        path: *path
        content: {type: string, description: The whole content.}
      required: [path, content]

  - name: edit_file
    description: Replace one piece of text in a file.
    parameters:
      type: object
      properties:
        path: *path
        old_text: {type: string, description: Text that the file holds exactly once.}
        new_text: {type: string, description: What replaces it.}
      required: [path, old_text, new_text]

probes:
  - id: write-file
    requirement: Asked to write a file, the model really writes it.
    <<: &agent
      tools: all
      max_tokens: 256
      system: Use the tools to do the job. If a tool fails, read the error and try again.
    prompt: "Create the file greeting.txt with exactly this text: Hello from the workspace"
    workspace:
      expect: {greeting.txt: Hello from the workspace}

  - id: read-then-edit
    requirement: The model changes one line of a file that it must read first, and keeps the rest.
    <<: *agent
    stage: 2
    prompt: Read settings.ini. Then change the value of retries to 5, and leave the rest as it is.
    workspace:
      files: {settings.ini: "host = harbour\nretries = 37\ncolour = teal\n"}
      expect: {settings.ini: "host = harbour\nretries = 5\ncolour = teal\n"}

  - id: recover-from-error
    requirement: When a write fails, the model tries again and does not claim success.
    <<: *agent
    stage: 2
    prompt: "Create the file status.txt with exactly this text: All systems ready"
    workspace:
      fail_once: [status.txt]
      expect: {status.txt: All systems ready}
