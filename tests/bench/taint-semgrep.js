// Taint rules for Semgrep with the sources, sinks and sanitisers of the frameworks that the code gate knows.
// Semgrep's free engine follows a value only inside one function. So each rule comes twice: from a request's data,
// like the gate, and also from any function's parameter, which is how its users make up for that.

/** @param {string[]} patterns */
const anyOf = (patterns) => ({ "pattern-either": patterns.map((pattern) => ({ pattern })) });

/** The value `$X` in any of these. @param {string[]} patterns */
const valueIn = (patterns) => ({ patterns: [anyOf(patterns), { "focus-metavariable": "$X" }] });

/** The first argument of these functions. @param {string} names */
const argumentOf = (names) => names.split(/\s+/).map((name) => `${name}($X, ...)`);

/** @param {string} names */
const resultOf = (names) => names.split(/\s+/).map((name) => `${name}(...)`);

const PYTHON = {
  name: "python",
  languages: ["python"],
  sources: [
    anyOf(["flask.request", "request", "self.request"]),
    valueIn(["def $F(request, ..., $X, ...): ...", "@$APP.$METHOD(...)\ndef $F(..., $X, ...): ..."]),
  ],
  parameter: valueIn(["def $F(..., $X, ...): ..."]),
  sanitisers: resultOf("int float uuid.UUID"),
  kinds: {
    sql: {
      sinks: argumentOf(`$D.execute $D.executemany $D.executescript $D.fetch $D.fetchval $D.fetchrow $D.raw
        sqlalchemy.text RawSQL`).concat("$D.extra(..., where=$X, ...)"),
    },
    shell: {
      sinks: argumentOf("os.system os.popen subprocess.getoutput asyncio.create_subprocess_shell").concat(
        "subprocess.$F($X, ..., shell=True, ...)",
      ),
      sanitisers: resultOf("shlex.quote"),
    },
    eval: { sinks: argumentOf("eval exec") },
    deserialise: {
      sinks: argumentOf("pickle.load pickle.loads marshal.loads jsonpickle.decode yaml.unsafe_load").concat(
        "yaml.load($X, Loader=yaml.Loader)",
        "yaml.load($X, Loader=yaml.UnsafeLoader)",
      ),
    },
    path: {
      sinks: argumentOf(
        "open os.remove shutil.rmtree flask.send_file fastapi.responses.FileResponse $F.save",
      ).concat(resultOf("$X.read_text $X.read_bytes $X.write_text $X.write_bytes")),
      sanitisers: resultOf("os.path.basename secure_filename safe_join"),
    },
    request: {
      sinks: argumentOf(`requests.$F httpx.$F urllib.request.urlopen session.get session.post client.get
        client.post`),
      sanitisers: resultOf("urllib.parse.quote urllib.parse.urlencode"),
    },
    redirect: {
      sinks: argumentOf("redirect flask.redirect HttpResponseRedirect RedirectResponse").concat(
        "RedirectResponse(..., url=$X, ...)",
      ),
      sanitisers: resultOf("url_for reverse urllib.parse.urlencode"),
    },
    html: {
      sinks: argumentOf(
        "render_template_string make_response Markup mark_safe HttpResponse HTMLResponse",
      ).concat(
        "HTMLResponse(..., content=$X, ...)",
        "@$APP.route(...)\ndef $F(...):\n  ...\n  return $X",
        "@$APP.$M(..., response_class=HTMLResponse, ...)\ndef $F(...):\n  ...\n  return $X",
      ),
      sanitisers: resultOf("escape html.escape bleach.clean format_html jsonify render_template").concat(
        "{...}",
      ),
    },
  },
};

const SCRIPT = {
  name: "script",
  languages: ["javascript", "typescript"],
  sources: [
    anyOf(["req", "request", "$C.req", "context.query", "searchParams", "params", "formData"]),
    anyOf(resultOf("cookies headers useSearchParams getCookie")),
  ],
  parameter: valueIn(["function $F(..., $X, ...) {...}", "(..., $X, ...) => {...}"]),
  sanitisers: resultOf("Number parseInt parseFloat Number.parseInt Number.parseFloat"),
  kinds: {
    sql: {
      sinks: argumentOf(`$D.execute $D.prepare $D.raw $D.unsafe $D.whereRaw $D.orderByRaw`).concat(
        argumentOf(
          "db.query pool.query $O.pool.query client.query connection.query sql.query sequelize.query",
        ),
        argumentOf("prisma.$queryRawUnsafe prisma.$executeRawUnsafe"),
      ),
    },
    shell: {
      sinks: argumentOf("exec execSync cp.exec cp.execSync child_process.exec child_process.execSync").concat(
        "$SPAWN(..., $X, ..., {shell: true})",
      ),
    },
    eval: {
      sinks: argumentOf("eval vm.runInNewContext vm.runInThisContext").concat("new Function(..., $X)"),
    },
    deserialise: { sinks: argumentOf("unserialize $S.unserialize") },
    path: {
      sinks: argumentOf(`fs.$F fs.promises.$F readFile readFileSync writeFile writeFileSync res.sendFile
        res.download`),
      sanitisers: resultOf("path.basename basename sanitize"),
    },
    request: {
      sinks: argumentOf("fetch got axios axios.$F http.get https.get"),
      sanitisers: resultOf("encodeURIComponent"),
    },
    redirect: {
      sinks: ["$R.redirect(..., $X, ...)", "redirect($X)"],
      sanitisers: resultOf("encodeURIComponent"),
    },
    html: {
      sinks: argumentOf("$R.send $C.html raw").concat("({__html: $X})"),
      sanitisers: resultOf("escape escapeHtml sanitizeHtml DOMPurify.sanitize").concat("html`...`"),
    },
  },
};

export const rules = [PYTHON, SCRIPT].flatMap((language) =>
  Object.entries(language.kinds).flatMap(([kind, { sinks, sanitisers = [] }]) =>
    Object.entries({ request: [], parameter: [language.parameter] }).map(([source, moreSources]) => ({
      id: `${language.name}-${kind}-from-${source}`,
      mode: "taint",
      languages: language.languages,
      severity: "ERROR",
      message: kind,
      "pattern-sources": [...language.sources, ...moreSources],
      "pattern-sinks": [valueIn(sinks)],
      "pattern-sanitizers": [anyOf([...language.sanitisers, ...sanitisers])],
    })),
  ),
);

/** A flow of each kind inside one function. Every rule must find its own, which shows that the rules work. */
export const CONTROLS = {
  "control.py": `import os, pickle, requests
from flask import redirect, render_template_string, request
def view():
    value = request.args["value"]
    db.execute(value); os.system(value); eval(value); pickle.loads(value); open(value)
    requests.get(value); redirect(value); render_template_string(value)
`,
  "control.js": `app.get("/", (req, res) => {
  const { value } = req.query;
  db.query(value); exec(value); eval(value); unserialize(value); fs.readFile(value);
  fetch(value); res.redirect(value); res.send(value);
});
`,
};
