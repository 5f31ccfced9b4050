# What the code gate gives Semgrep unless the person chose other rules: faults that the built-in
# rules do not look for. With HIGH confidence, an ERROR blocks.
rules:
  - id: drawbridge.python.request-to-path
    languages: [python]
    severity: ERROR
    mode: taint
    message: A value from the request becomes a file's path, so a caller can reach other files.
    metadata:
      cwe: CWE-22
      confidence: MEDIUM
      remediation: Resolve the path and check that it lies in the intended folder, or look the file up by an id.
    pattern-sources:
      - pattern: request.args
      - pattern: request.form
      - pattern: request.GET
      - pattern: request.POST
      - pattern: request.query_params
    pattern-sanitizers:
      - pattern: os.path.basename(...)
      - pattern: secure_filename(...)
      - pattern: int(...)
    pattern-sinks:
      - patterns:
          - pattern-either:
              - pattern: open($PATH, ...)
              - pattern: flask.send_file($PATH, ...)
              - pattern: os.remove($PATH)
          - focus-metavariable: $PATH

  - id: drawbridge.python.request-to-template
    languages: [python]
    severity: ERROR
    mode: taint
    message: A value from the request becomes a template's source, which lets a caller run code.
    metadata:
      cwe: CWE-1336
      confidence: HIGH
      remediation: Keep the template constant, and pass the value to it as a variable.
    pattern-sources:
      - pattern: request.args
      - pattern: request.form
      - pattern: request.GET
      - pattern: request.POST
    pattern-sinks:
      - patterns:
          - pattern-either:
              - pattern: flask.render_template_string($SOURCE, ...)
              - pattern: jinja2.Template($SOURCE, ...)
          - focus-metavariable: $SOURCE

  - id: drawbridge.python.unverified-token
    languages: [python]
    severity: ERROR
    message: The token's signature is not checked, so anyone can make one.
    metadata:
      cwe: CWE-347
      confidence: MEDIUM
      remediation: Pass the key and the allowed algorithms, and leave verification on.
    pattern: 'jwt.decode(..., options={..., "verify_signature": False, ...}, ...)'

  - id: drawbridge.javascript.request-to-path
    languages: [javascript, typescript]
    severity: ERROR
    mode: taint
    message: A value from the request becomes a file's path, so a caller can reach other files.
    metadata:
      cwe: CWE-22
      confidence: MEDIUM
      remediation: Resolve the path and check that it lies in the intended folder, or look the file up by an id.
    pattern-sources:
      - pattern: req.query
      - pattern: req.params
      - pattern: req.body
    pattern-sanitizers:
      - pattern: path.basename(...)
      - pattern: Number(...)
    pattern-sinks:
      - patterns:
          - pattern: fs.$USE($PATH, ...)
          - focus-metavariable: $PATH

  - id: drawbridge.javascript.address-to-markup
    languages: [javascript, typescript]
    severity: ERROR
    mode: taint
    message: Part of the page's address becomes markup, so a link can run a script.
    metadata:
      cwe: CWE-79
      confidence: HIGH
      remediation: Set textContent instead.
    pattern-sources:
      - pattern: location.hash
      - pattern: location.search
      - pattern: window.location.hash
      - pattern: window.location.search
    pattern-sanitizers:
      - pattern: DOMPurify.sanitize(...)
      - pattern: encodeURIComponent(...)
      - pattern: Number(...)
    pattern-sinks:
      - patterns:
          - pattern-either:
              - pattern: $ELEMENT.innerHTML = $MARKUP
              - pattern: $ELEMENT.insertAdjacentHTML($WHERE, $MARKUP)
              - pattern: document.write($MARKUP)
          - focus-metavariable: $MARKUP
