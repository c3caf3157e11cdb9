import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { createStore, Refusal } from "./store.ts";

const VERBS = ["read", "write", "admin"];

/** `old` is 0.3, and `new` is 0.7. */
export const VERSIONS = ["old", "new"];

/**
 * A Parachute vault on loopback. Its tokens are `read-token`, `write-token` and `admin-token`, and those of `hub`.
 * `vault.fault` is asked about each request, and may answer "fail" (500), "drop" (the connection, before anything is
 * done), "lose" (the answer, after all is done) or "hang". Its clock runs `skewMs` ahead.
 */
export async function startRemoteVault({ version = "new", name = "notes", hub, skewMs = 0 } = {}) {
  const isNew = version === "new";
  const now = () => new Date(Date.now() + skewMs).toISOString();
  const triggers = new Map();
  const store = createStore({ isNew, now, onWrite: (event, note) => setImmediate(fire, event, note) });

  /** One attempt for each trigger and note: either stamp blocks it for good. */
  async function fire(event, note) {
    for (const { name, events, when, action } of triggers.values()) {
      const [pending, rendered] = [`${name}_pending_at`, `${name}_rendered_at`];
      const lacks = (key) => note.metadata[key] === undefined;
      const matches = when.tags.every((tag) => note.tags.includes(tag)) && (when.has_content ? note.content : true);
      if (!events.includes(event) || !matches || ![pending, rendered, ...(when.missing_metadata ?? [])].every(lacks))
        continue;
      const body = JSON.stringify({ trigger: name, event, note: { ...note, attachments: [] } });
      note.metadata[pending] = now();
      const headers = {
        "content-type": "application/json",
        ...(isNew && action.auth && { authorization: `Bearer ${action.auth.bearer}` }),
      };
      const answer = await fetch(action.webhook, { method: "POST", headers, body })
        .then((response) => response.ok && response.json())
        .catch(() => false);
      if (!answer) continue;
      const { [pending]: _, ...metadata } = note.metadata;
      Object.assign(note, {
        content: answer.content ?? note.content,
        metadata: { ...metadata, ...answer.metadata, [rendered]: now() },
      });
    }
  }

  async function authorize({ req }) {
    if (req.param("vault") !== name) throw new Refusal(404, { error: "Vault not found", vault: req.param("vault") });
    const token = req.header("authorization")?.slice("Bearer ".length);
    if (!token) throw new Refusal(401, { error: "Unauthorized", message: "API key required" });
    const verb =
      vault.tokens.get(token) ??
      (token.includes(".") && (await hub?.claimsOf(token))?.scope.split(`vault:${name}:`)[1]);
    if (!verb) throw new Refusal(401, { error: "Unauthorized", message: "Invalid API key" });
    const needed = isNew && req.path.includes("/api/triggers") ? "admin" : req.method === "GET" ? "read" : "write";
    if (VERBS.indexOf(verb) >= VERBS.indexOf(needed)) return;
    throw new Refusal(403, {
      error: "Forbidden",
      error_type: "insufficient_scope",
      message: `This endpoint requires the 'vault:${needed}' scope (or 'vault:${name}:${needed}').`,
      required_scope: `vault:${needed}`,
      granted_scopes: [`vault:${name}:${verb}`],
    });
  }

  const api = new Hono().basePath("/vault/:vault/api");
  const on = (line, answer, status = 200) =>
    api.on(...line.split(" "), async (context) => context.json(await answer(context.req), status));
  api.use((context, next) => authorize(context).then(next));
  on("GET /notes", (req) => store.list(req.query()));
  on("POST /notes", async (req) => store.create(await req.json()), 201);
  on("GET /notes/:ref", (req) => store.need(req.param("ref")));
  on("PATCH /notes/:ref", async (req) => store.update(req.param("ref"), await req.json()));
  on("DELETE /notes/:ref", (req) => store.remove(req.param("ref")));
  on("GET /notes/:ref/attachments", (req) => store.attachmentsOf(req.param("ref")));
  on("POST /notes/:ref/attachments", async (req) => store.attach(req.param("ref"), await req.json()), 201);
  api.delete("/notes/:ref/attachments/:id", ({ req, body }) => {
    store.detach(req.param("ref"), req.param("id"));
    return body(null, 204);
  });
  on("GET /tags", store.listTags);
  on("PUT /tags/:tag", async (req) => store.declareTag(req.param("tag"), await req.json()));
  on("DELETE /tags/:tag", (req) => store.deleteTag(req.param("tag")));
  on(
    "POST /storage/upload",
    async (req) => {
      const { file } = await req.parseBody();
      return store.upload(file.name, await file.bytes());
    },
    201,
  );
  api.get("/storage/:day/:file", ({ req, notFound }) => {
    const file = store.files.get(`${req.param("day")}/${req.param("file")}`);
    return file ? new Response(file.bytes, { headers: { "content-type": file.mimeType } }) : notFound();
  });
  if (isNew) {
    on("POST /triggers", async (req) => {
      const trigger = await req.json();
      triggers.set(trigger.name, trigger);
      return { trigger };
    });
    on("DELETE /triggers/:name", (req) => ({ deleted: triggers.delete(req.param("name")) }));
  }
  api.notFound((context) => context.json({ error: "Not found" }, 404));
  api.onError((error, context) => context.json(error.body ?? { error: "Internal server error" }, error.status ?? 500));

  const listener = getRequestListener(
    async (request, { outgoing }) => {
      const line = `${request.method} ${decodeURIComponent(request.url.replace(/^.*?\/api/, ""))}`;
      vault.requests.push(line);
      const fault = vault.fault?.(line);
      if (fault === "hang") await once(outgoing, "close");
      const response =
        !fault || fault === "lose"
          ? await api.fetch(request)
          : Response.json({ error: "Internal server error" }, { status: 500 });
      if (fault === "drop" || fault === "lose") outgoing.destroy();
      response.headers.set("date", new Date(now()).toUTCString());
      return response;
    },
    { overrideGlobalObjects: false },
  );
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");

  const vault = {
    ...{ name, store, triggers, requests: [], fault: undefined },
    url: `http://127.0.0.1:${server.address().port}`,
    tokens: new Map(VERBS.map((verb) => [`${verb}-token`, verb])),

    /** What adds it to Tandem. */
    draft: (changes) => ({ vault: name, url: vault.url, token: "admin-token", ...changes }),
    define: (metadata, content = "") =>
      store.create({ path: `Agents/${metadata.name}`, content, tags: ["agent/definition"], metadata }),
    write: (agent, content, { metadata, ...note } = {}) =>
      store.create({ content, tags: ["agent/message/inbound"], metadata: { agent, ...metadata }, ...note }),
    tagged: (tag) => [...store.notes.values()].filter((note) => note.tags.includes(tag)),
    replies: (agent) =>
      vault
        .tagged("agent/message/outbound")
        .filter(({ metadata }) => metadata.agent === agent)
        .map(({ content }) => content),

    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      await server[Symbol.asyncDispose]();
    },
  };
  return vault;
}
