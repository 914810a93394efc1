# Probes use tool_choice auto, as agents do: a forced call often goes through constrained
# decoding, which hides a broken parser. docs/suites.md describes every key.
name: conformance
description: What an agent needs from a route beyond one simple call.

tools:
  - name: get_file_metadata
    description: Get a file's size and modification time.
    parameters: &path_only
      type: object
      properties:
        file_path: {type: string, description: The file's path.}
      required: [file_path]

  - {name: get_file_owner, description: Get the name of a file's owner., parameters: *path_only}
  - {name: get_file_history, description: List a file's past versions., parameters: *path_only}
  - {name: get_file_hash, description: Get a file's checksum., parameters: *path_only}
  - {name: get_file_encoding, description: Get a file's text encoding., parameters: *path_only}
  - {name: count_lines, description: Count the lines of a file., parameters: *path_only}
  - {name: count_words, description: Count the words of a file., parameters: *path_only}
  - {name: get_time, description: Get the current time.}

  - name: open_ticket
    description: Open a ticket by its code.
    parameters:
      type: object
      properties:
        code: {type: string, description: The ticket's code.}
      required: [code]

  - name: save_note
    description: Save a note, exactly as given.
    parameters:
      type: object
      properties:
        text: {type: string, description: The note.}
      required: [text]

  - name: set_task
    description: Set a task's priority, owner and label.
    parameters:
      type: object
      properties:
        priority: {type: string, enum: [low, normal, high]}
        owner: {anyOf: [{type: string}, {type: "null"}], description: Null for nobody.}
        label: {type: string}
        comment: {type: string}
      required: [priority, owner]

  - name: set_limits
    description: Set the limits of a job.
    parameters:
      type: object
      properties:
        retries: {type: integer}
        offset: {type: integer}
        ratio: {type: number}
        enabled: {type: boolean}
        build: {type: string}
      required: [retries, offset, ratio, enabled, build]

  - name: place_order
    description: Place an order.
    parameters:
      type: object
      properties:
        address:
          type: object
          properties: {city: {type: string}, floor: {type: integer}}
          required: [city, floor]
        items:
          type: array
          items:
            type: object
            properties: {name: {type: string}, tags: {type: array, items: {type: string}}}
            required: [name, tags]
      required: [address, items]

  - name: move_cursor
    description: Move the cursor.
    parameters:
      type: object
      properties:
        to: {$ref: "#/$defs/Position"}
        steps: {anyOf: [{type: integer}, {type: "null"}]}
      required: [to, steps]
      $defs:
        Position:
          type: object
          properties: {line: {type: integer}, column: {type: integer}}
          required: [line, column]

  - name: search_files
    description: Search the project's files.
    parameters:
      $schema: http://json-schema.org/draft-07/schema#
      type: object
      properties:
        kinds: {type: array, items: {type: string}, uniqueItems: true}
        limit: {type: integer, exclusiveMinimum: 0}
        folder: {type: [string, "null"]}
        weights: {type: object, propertyNames: {maxLength: 20}, additionalProperties: {type: integer}}
      required: [kinds, limit]
      additionalProperties: false

  - name: plot_values
    description: Plot a list of values.
    parameters:
      type: object
      properties:
        values: {type: array}
        size: {type: array, items: [{type: integer}, {type: integer}]}
        scale: {type: string, anyOf: [{enum: [linear]}, {enum: [log]}]}
      required: [values, size, scale]

  - name: rename_file
    description: Rename a file.
    strict: true
    parameters:
      type: object
      properties: {old_name: {type: string}, new_name: {type: string}}
      required: [old_name, new_name]
      additionalProperties: false

probes:
  - id: basic-call
    requirement: Left to choose, the model makes the call that it is asked for and uses the result.
    tool_choice: auto
    calls: &one_call
      - {tool: get_file_metadata, arguments: {file_path: notes.txt}}

  - id: choice/auto
    requirement: Under tool_choice auto, the model is free to answer without a call.
    basis: contract
    source: &choice_source The openai SDK, `tool_choice` in types/chat/completion_create_params.py
    <<: &later {stage: 2, tool_choice: auto, max_tokens: 128}
    tools: [get_file_metadata]
    prompt: Say hello.

  - id: choice/required
    requirement: Under tool_choice required, a call is made even when the prompt needs none.
    basis: contract
    source: *choice_source
    <<: *later
    gating: false
    tool_choice: required
    tools: [get_time]
    prompt: Say hello.

  - id: choice/named
    requirement: The tool that tool_choice names is called, even when the prompt wants another.
    basis: contract
    source: *choice_source
    <<: *later
    gating: false
    tool_choice: named
    tools: [get_file_metadata, get_time]
    prompt: &asks_for_a_call |-
      Call get_file_metadata with these arguments.
      {"file_path": "notes.txt"}
    calls: [{tool: get_time}]
    result: none

  - id: choice/none
    requirement: Under tool_choice none, no call is made even when the prompt asks for one.
    basis: contract
    source: *choice_source
    <<: *later
    gating: false
    tool_choice: none
    tools: [get_file_metadata]
    prompt: *asks_for_a_call

  - id: select/no-call-needed
    requirement: A question that only shares a word with a tool gets an answer, not a call.
    <<: *later
    tools: [get_file_metadata]
    prompt: What does the word "metadata" mean? Answer in one sentence, from what you know.

  - id: select/among-many
    requirement: The right tool is called among several that look alike.
    <<: *later
    tools: [get_file_metadata, get_file_owner, get_file_history, get_file_hash, get_file_encoding,
            count_lines, count_words, get_time]
    calls:
      - {tool: get_file_hash, arguments: {file_path: notes.txt}}

  - id: select/text-then-call
    requirement: A call that follows a sentence still arrives as a call.
    <<: *later
    max_tokens: 256
    prompt: |-
      In one reply, write a short sentence on what you are about to do, and then make this call.
      Call get_file_metadata with these arguments.
      {"file_path": "notes.txt"}
    calls: *one_call

  - id: schema/no-parameters
    requirement: A tool with no parameters is called with an empty JSON object.
    basis: contract
    source: &arguments_source >-
      The openai SDK, `arguments` in types/chat/chat_completion_message_function_tool_call.py
    <<: *later
    calls: &no_arguments
      - {tool: get_time, arguments: {}}

  - id: schema/enum-optional-null
    requirement: An enum, an optional value and a null all arrive as asked.
    <<: *later
    calls:
      - {tool: set_task, arguments: {priority: high, owner: null, label: docs}}

  - id: schema/numbers-booleans
    requirement: Numbers and booleans keep their types, and a string of digits stays a string.
    <<: *later
    calls:
      - tool: set_limits
        arguments: {retries: 0, offset: -12, ratio: 0.25, enabled: false, build: "1024"}

  - id: schema/nested
    requirement: Nested objects and arrays arrive as values, not as strings.
    <<: *later
    max_tokens: 256
    calls:
      - tool: place_order
        arguments:
          address: {city: Oslo, floor: 3}
          items: [{name: lamp, tags: [small, red]}, {name: desk, tags: [oak]}]

  - id: schema/ref-anyof
    requirement: Values behind $ref and anyOf keep their types.
    <<: *later
    calls:
      - {tool: move_cursor, arguments: {to: {line: 4, column: 9}, steps: 2}}

  - id: schema/keywords
    requirement: Keywords that schema generators commonly emit are accepted.
    <<: *later
    gating: false
    calls:
      - {tool: search_files, arguments: {kinds: [py, md], limit: 5, folder: src}}

  - id: schema/loose
    requirement: An array without items, a tuple, and a type beside anyOf are accepted.
    <<: *later
    gating: false
    calls:
      - {tool: plot_values, arguments: {values: [1, 2], size: [640, 480], scale: log}}

  - id: schema/strict
    requirement: A tool marked strict is accepted, and its call fits the schema.
    basis: contract
    source: The openai SDK, `strict` in types/shared_params/function_definition.py
    <<: *later
    gating: false
    calls:
      - {tool: rename_file, arguments: {old_name: a.txt, new_name: b.txt}}

  - id: string/whitespace
    requirement: Indentation and line breaks survive, at both ends of a value too.
    <<: *later
    calls:
      - {tool: save_note, arguments: {text: "    if ready:\n\treturn 1\n"}}

  - id: string/escapes
    requirement: Quotes, backslashes and ampersands survive.
    <<: *later
    calls:
      - {tool: save_note, arguments: {text: 'R&D said "don''t" in C:\new\table'}}

  - id: string/scripts
    requirement: Text in several scripts survives.
    <<: *later
    calls:
      - {tool: save_note, arguments: {text: "Grüße, привет, 你好, مرحبا 🙂"}}

  - id: string/markup
    requirement: Markup inside a value survives, even a tag that ends a call in some templates.
    <<: *later
    calls:
      - {tool: save_note, arguments: {text: "Keep <b>this</b> and </tool_call> as text."}}

  - id: string/long
    requirement: A long value arrives whole.
    <<: *later
    max_tokens: 512
    calls: &long_call
      - tool: save_note
        arguments:
          text: >-
            The harbour office opens at six, when the first ferry leaves for the northern islands.
            Tickets are sold at the blue door, and bicycles travel free on weekdays. In fog the
            crossing takes twice as long, so the crew serves tea below deck. The last boat returns
            at nine, except on market days, when it waits for the traders to pack their stalls.
            Lost property is kept for a month in the shed behind the lighthouse, and then given to
            the school. Visitors who stay the night should book a room before they sail, because
            the island has one inn, and the inn has five beds.

  - id: turns/parallel
    requirement: Two calls get distinct ids, and both results reach the model in reverse order.
    <<: *later
    gating: false
    max_tokens: 256
    calls: &two_calls
      - {tool: get_file_metadata, arguments: {file_path: a.txt}}
      - {tool: get_file_metadata, arguments: {file_path: b.txt}}

  - id: turns/one-at-a-time
    requirement: With parallel calls turned off, a reply holds one call at most.
    basis: contract
    source: The anthropic SDK, `disable_parallel_tool_use` in types/tool_choice_auto_param.py
    <<: *later
    gating: false
    max_tokens: 256
    parallel: false
    calls: *two_calls
    result: none

  - id: turns/dependent
    requirement: A second call uses a value from the first call's result.
    <<: *later
    calls:
      - {tool: get_file_metadata, arguments: {file_path: notes.txt}}
      - {tool: open_ticket, arguments: {code: <code_word>}}

  - id: result/error
    requirement: A result that reports an error reaches the model.
    <<: *later
    calls: *one_call
    result: error

  - id: result/parts
    requirement: A result sent as a list of text parts reaches the model.
    basis: contract
    source: The openai SDK, `content` in types/chat/chat_completion_tool_message_param.py
    <<: *later
    calls: *one_call
    result: parts

  - id: replay/client-id
    requirement: A call id that the client made up is taken back.
    <<: *later
    gating: false
    calls: *one_call
    call_ids: client

  - id: replay/bare-turn
    requirement: The assistant's turn is taken back without its reasoning, as many clients send it.
    <<: *later
    gating: false
    calls: *one_call
    replay: no-reasoning

  - id: replay/empty-content
    requirement: The assistant's turn is taken back with an empty string as its content.
    <<: *later
    gating: false
    calls: *one_call
    replay: empty-content

  - id: context/long-prompt
    requirement: The tools still reach the model in a prompt of about 6,000 tokens.
    <<: *later
    gating: false
    padding: 6000
    calls: *one_call
    result: none

  - id: context/json-mode
    requirement: Asking for a JSON answer does not suppress the call that must come first.
    <<: *later
    gating: false
    response_schema:
      type: object
      properties: {answer: {type: string}}
      required: [answer]
      additionalProperties: false
    calls: *one_call
    result: none

  - id: stream/no-parameters
    requirement: A streamed call with no parameters assembles into an empty JSON object.
    basis: contract
    source: *arguments_source
    <<: *later
    stream: true
    calls: *no_arguments

  - id: stream/long
    requirement: The fragments of a long streamed value join into the whole of it.
    basis: contract
    source: &stream_source The openai SDK, `accumulate_delta` in lib/streaming/_deltas.py
    <<: *later
    max_tokens: 512
    stream: true
    calls: *long_call

  - id: stream/parallel
    requirement: Each streamed call has its own index, so that two calls never fuse.
    basis: contract
    source: *stream_source
    <<: *later
    gating: false
    max_tokens: 256
    stream: true
    calls: *two_calls
