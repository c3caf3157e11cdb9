import { namesOf } from "./canaries-stored.ts";
import { CHANNELS, pathOf, SHARED_TAG } from "./canaries-world.ts";

const listed = (reasons) =>
  new Map(Object.entries(reasons).flatMap(([reason, routes]) => routes.map((route) => [route, reason])));

/** Routes that the owner does not call, by reason. Members do, and have to be refused. */
const NOT_FOR_THE_OWNER = listed({
  "A backup holds everything": ["GET /api/backup", "POST /api/backup"],
  "An owner can get in as anyone, or as whoever runs the machine": [
    "POST /api/tokens",
    "POST /api/sign-in-links",
    "POST /api/people/{person}/invitations",
    "POST /api/channels/{channel}/invitations",
  ],
  "It changes who the people are, or signs them out": [
    "POST /api/people",
    "PATCH /api/people/{person}",
    "DELETE /api/people/{person}",
    "DELETE /api/tokens/{id}",
    "DELETE /api/sign-ins/{id}",
    "DELETE /api/clients/{id}",
    "PUT /api/password",
    "DELETE /api/password",
    "PATCH /api/channels/{channel}/access",
    "PUT /api/channels/{channel}/access/{id}",
    "DELETE /api/channels/{channel}/access/{id}",
    "POST /api/channels/{channel}/pairings/{code}",
    "POST /oauth/consent/{id}/request",
  ],
  "It changes an agent or a channel for all who use it": [
    "POST /api/agent-defs",
    "PATCH /api/agent-defs/{noteId}",
    "DELETE /api/agent-defs/{noteId}",
    "POST /api/agent-defs/{noteId}/approve",
    "POST /api/agent-defs/{noteId}/decline",
    "POST /api/agents",
    "DELETE /api/agents/{name}",
    "POST /api/agents/{name}/restart",
    "POST /api/agents/{name}/stop",
    "POST /api/agents/{name}/egress",
    "POST /api/agent-defs/{noteId}/offers",
    "PUT /api/agent-defs/{noteId}/project-tools/{digest}",
    "DELETE /api/agent-defs/{noteId}/project-tools/{digest}",
    "DELETE /api/removed-agents/{name}",
    "DELETE /api/agent-folders/{name}",
    "POST /api/channels",
    "DELETE /api/channels/{channel}",
  ],
  "It sets up the installation, and reads no conversation": [
    "PATCH /api/settings",
    "DELETE /api/nodes/{name}",
    "POST /api/credentials/claude",
    "POST /api/credentials/claude/{name}",
    "DELETE /api/credentials/claude/{name}",
    "POST /api/credentials/check",
    "POST /api/credentials/env",
    "DELETE /api/credentials/env",
    "POST /api/credentials/mcp",
    "DELETE /api/credentials/mcp",
    "POST /api/agents/{name}/mcp-servers/{server}/test",
    "POST /api/agents/{name}/mcp-servers/{server}/sign-in",
    "DELETE /api/agents/{name}/mcp-servers/{server}/sign-in",
    "POST /api/mcp-sign-in",
    "POST /api/credentials/speech",
    "POST /api/credentials/speech/check",
    "DELETE /api/credentials/speech",
    "POST /api/agent-vaults",
    "DELETE /api/agent-vaults/{vault}",
    "POST /api/import",
    "POST /api/import/confirm",
    "POST /api/import/original",
    "POST /api/threads/import",
  ],
  "It starts sandboxes to check the machine, which is slow": ["GET /api/doctor"],
  "It looks for a hub on this machine": ["GET /api/vaults"],
});

/** Routes that all call, and that need not succeed here, by reason. */
const NEED_NOT_WORK = listed({
  "It serves the web app's files, which may not be built": [
    ...["", "app", "home", "agents", "jobs", "admin", "ui", "agent"].map((page) => `GET /${page}`),
    "GET /app/assets/{name}",
    "GET /app/service-worker.js",
    "GET /app/manifest.json",
    "GET /app/*",
  ],
  "It is a step of a sign-in that is not under way": [
    "POST /api/session",
    "POST /api/session/hub",
    "GET /.well-known/oauth-protected-resource/*",
    "GET /.well-known/oauth-authorization-server/*",
    "GET /.well-known/openid-configuration/*",
    "GET /mcp-sign-in",
    "GET /mcp-sign-in/client.json",
    "POST /oauth/register",
    "GET /oauth/authorize",
    "GET /oauth/authorize/{id}",
    "POST /oauth/token",
    "POST /oauth/revoke",
    "GET /oauth/consent/{id}",
    "GET /oauth/consent/{id}/request",
  ],
  "It refuses a person who has not been removed": ["GET /api/people/{person}/export"],
  "There is no renamed agent, remote vault, scratch channel or transport with a webhook": [
    "GET /api/former-names/{name}",
    "GET /api/agent-vaults/{vault}/webhook",
    "GET /ui/events",
    "POST /hooks/{channel}",
  ],
  "It needs an attached agent, whose session answers all who write to it": [
    "POST /api/next-message",
    "POST /api/release",
    "POST /api/permission",
    "POST /api/react",
    "POST /api/edit",
    "POST /api/reply",
  ],
  "It needs an agent with a checkout for each thread": [
    "POST /api/threads/{id}/changes/apply",
    "POST /api/threads/{id}/changes/push",
  ],
  "It needs a push service or a speech server": ["PUT /api/push", "POST /api/push/test", "POST /api/dictation"],
  "It only says that there is no stream": ["GET /vault/{vault}/mcp"],
});

export const EXEMPT = [...NOT_FOR_THE_OWNER.keys(), ...NEED_NOT_WORK.keys()];

/** What a parameter in a path names, by the part of the path before it. Another's must look like none at all. */
const NAMED_IN_PATH = {
  "threads/{id}": ["thread"],
  "messages/{id}": ["message"],
  "files/{id}": ["file"],
  "approvals/{id}": ["approval"],
  "jobs/{id}": ["job"],
  "notes/{ref}/versions": ["note", "notePath", "deleted"],
  "notes/{ref}/restore": ["note", "deleted"],
  "notes/{ref}": ["note", "notePath"],
  "links/{ref}": ["note", "notePath"],
  "storage/{path}": ["storedFile"],
  "trash/{path}": ["deletedFile"],
  "agent-defs/{noteId}": ["note"],
};
/** These can stand for something of the caller's own that has the same name. */
const AMBIGUOUS = ["job", "notePath"];

/** Each person calls it once, at the end. */
export const SIGN_OUT = "DELETE /api/session";
export const FAR_OFF = { at: "2099-01-01T09:00" };
export const asUpload = (name, text) => ({ name, base64: btoa(text) });

export function asForm(name, text) {
  const form = new FormData();
  form.set("file", new File([text], name));
  return form;
}

export async function listRoutes({ tandem }) {
  const { paths } = await tandem.api("GET", "/openapi.json");
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { security, description, parameters }]) => ({
      route: `${method.toUpperCase()} ${path}`,
      scope: security[0]?.bearer[0],
      isForMembers: description !== undefined,
      parameters,
    })),
  );
}

/** Makes up values that name things of `target`, for `caller` to use. All of one call's are in one channel if they can be. */
export function valuesFor({ random }, caller, target, names) {
  const { pick, maybe } = random;
  const values = {
    ...{ pick, maybe, target, secret: caller.secret, channel: pick(CHANNELS) },
    name(kind) {
      const near = names[kind].filter(({ channel }) => channel === values.channel);
      return pick(near.length > 0 ? near : names[kind])?.name ?? "0";
    },
    ref: () => values.name(pick(["note", "notePath"])),
    words: () => pick(["secret", `"secret of ${target.name}"`, target.name]),
    tag: () => pick(["common", `topic-${target.name}`, SHARED_TAG]),
    /** The owner's secrets would be shared by the shared tag. */
    tags: () => ["common", `topic-${target.name}`, ...(caller.isOwner ? [] : [SHARED_TAG])],
  };
  return values;
}

/** The filters of a list of notes, as both its route and its tool take them. */
export const noteFilters = ({ pick, name, words, tag, target }) => ({
  include_content: true,
  include_attachments: true,
  sort: pick(["asc", "desc"]),
  ...pick([
    { search: words() },
    { search: words(), sort: "relevance" },
    { tag: tag() },
    { tag: pick(["agent/message", "agent/thread", "agent/job"]) },
    { exclude_tag: "agent/message" },
    { path: name("notePath") },
    { path_prefix: pick(["People/", "Groups/", "Threads/", `People/${target.id}/`]) },
    { cursor: "" },
  ]),
});

export const noteDraft = ({ pick, maybe, name, secret, tags }) => ({
  ...pick([{ id: name("note") }, { path: name("notePath") }, { path: "Common" }]),
  ...{ content: secret("draft"), tags: tags(), if_exists: maybe("update") },
});

/** A value for each parameter, by its name. One that is missing here fails the test. */
const PARAMETERS = {
  channel: ({ channel }) => channel,
  name: ({ pick }) => pick(["assistant", "wide"]),
  agent: ({ pick }) => pick(["assistant", "wide"]),
  person: ({ pick, target }) => pick([target.id, target.name]),
  for: ({ pick }) => pick(["here", "public"]),
  digest: () => "0".repeat(64),
  server: () => "tracker",
  tag: ({ tag }) => tag(),
  q: ({ words }) => words(),
  threadId: ({ name }) => name("thread"),
  before: ({ name }) => name("message"),
  after: ({ name }) => name("storedFile"),
  message: ({ name }) => name("message"),
  around: ({ name }) => name("message"),
  subject: ({ name }) => name("subject"),
  vault: () => "default",
  tool: () => "Bash",
  id: () => "none",
  code: () => "none",
  data: () => "delete",
  limit: () => 200,
  level: () => "info",
  include_attachments: () => true,
  include_access: () => true,
  diff: () => true,
  main: ({ pick }) => pick([true, false]),
  archived: () => false,
  path: ({ name }) => name("storedFile"),
};
const NAMES_NOTHING =
  /^(digest|offset|days|ticket|token|session|client|mode|cols|rows|keepSeconds|thisNodeOnly|force|dryRun|overwrite|trust|foldCase|node|version)$/;

export const mcpCall = (name, input) => ({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name, arguments: input },
});
const aboutNote = ({ name, channel }) => ({ note: { id: name("note"), metadata: { channel } } });

/** A route with no body here gets an empty one. */
const BODIES = {
  // A command is placed in a thread like any message, and needs no process.
  "POST /api/channels/{channel}/send": ({ pick, maybe, name, secret }) => ({
    text: maybe(secret("text"), 4) ?? pick(["/status", "/diff", "/stop", `/deny ${name("approval")}`]),
    id: maybe(
      name("sendId")
        .split(":")
        .slice(pick([0, -1]))
        .join(":"),
      3,
    ),
    ...pick([
      { threadId: name("thread") },
      { inReplyTo: name("message") },
      { subject: name("subject") },
      { newThread: true },
      {},
    ]),
  }),
  "POST /api/channels/{channel}/stop": ({ maybe, name }) => ({ threadId: maybe(name("thread")) }),
  "POST /api/channels/{channel}/warm": ({ name }) => ({ threadId: name("thread") }),
  "PATCH /api/threads/{id}": ({ maybe, secret }) => ({
    title: secret("title"),
    model: maybe("default"),
    effort: maybe("low"),
  }),
  "POST /api/approvals/{id}": ({ pick, secret }) =>
    pick([{ decision: "deny", reason: secret("answer") }, { answer: secret("answer") }]),
  "POST /api/jobs": ({ pick, maybe, name, secret, channel }) => ({
    ...{ id: pick([name("job"), "common"]), channel, message: secret("job"), schedule: FAR_OFF },
    ...{ subject: maybe(name("subject")), deliverTo: maybe(pick(CHANNELS)) },
  }),
  "PATCH /api/jobs/{id}": ({ secret }) => ({ message: secret("job") }),
  "PUT /api/channels/{channel}/memory/file": ({ secret }) => ({ text: secret("memory"), version: "any" }),
  "POST /api/unread/clear": ({ name }) => ({ ids: [name("message")] }),
  "POST /api/schedule-previews": () => FAR_OFF,
  "POST /api/terminals": ({ pick, name, channel }) => ({
    agent: channel === "assistant" ? channel : "wide",
    threadId: name("thread"),
    mode: pick(["watch", "take-over"]),
  }),
  "POST /api/pending": ({ channel }) => ({ channel }),
  "POST /api/next-message": ({ channel }) => ({ channel }),
  "POST /api/release": ({ channel, name }) => ({ channel, id: name("message"), dismiss: true }),
  "POST /api/reply": ({ channel, name }) => ({ channel, text: "A reply", inReplyTo: name("message") }),
  "POST /api/edit": ({ name }) => ({ channel: "phone", text: "Reworded", ...JSON.parse(name("receipt")) }),
  "POST /api/download": ({ channel, name }) => ({ channel, file_id: name("file") }),
  "POST /api/vault/inbound": aboutNote,
  "POST /api/vault/agent-def": aboutNote,
  "POST /api/vault/agent-thread": aboutNote,
  "POST /api/vault/thread-status": ({ pick, name }) => ({
    note: { metadata: { thread: name(pick(["thread", "subject"])), status: "done" } },
  }),
  "POST /vault/{vault}/api/notes": noteDraft,
  "PATCH /vault/{vault}/api/notes/{ref}": ({ secret }) => ({ append: ` ${secret("appended")}`, force: true }),
  "POST /vault/{vault}/api/notes/{ref}/attachments": ({ name }) => ({ path: name("storedFile") }),
  "POST /vault/{vault}/api/storage/upload": ({ secret }) => asForm("upload.txt", secret("upload")),
  "PUT /vault/{vault}/api/tags/{tag}": ({ secret }) => ({ description: secret("declaration") }),
  "POST /vault/{vault}/api/tags/{tag}/rename": () => ({ new_name: "renamed" }),
  "POST /vault/{vault}/mcp": (values) =>
    values.pick([
      mcpCall("query-notes", noteFilters(values)),
      mcpCall("query-notes", { id: values.ref() }),
      mcpCall("list-tags", { include_schema: true }),
      mcpCall("create-note", noteDraft(values)),
      mcpCall("delete-note", { id: values.ref() }),
    ]),
};

/**
 * Has a person call every route in a random order, on each audience's things. They change only others' things, in vain:
 * their own must last for the others to try.
 */
export async function callEveryRoute(world, caller, routes) {
  const { audiences, random } = world;
  const names = new Map(audiences.map((audience) => [audience, namesOf(world, audience)]));
  const isForeign = (target) => target !== caller && !(caller.isOwner && target.name === "group");

  for (const described of random.shuffle(routes)) {
    const { route, scope, isForMembers, parameters } = described;
    if (route === SIGN_OUT || (caller.isOwner && NOT_FOR_THE_OWNER.has(route))) continue;
    const isClosed = !caller.isOwner && !isForMembers && scope !== undefined;
    const takesValues = parameters.length > 0 || route in BODIES;
    const targets = audiences.filter((target) => route.startsWith("GET") || isForeign(target));
    const isSpread = takesValues && !isClosed;
    // A channel's filters are tried in each channel.
    const channels =
      isSpread && /\{channel\}\/(messages|search|send|stop)|\/download/.test(route) ? CHANNELS : [undefined];

    for (const target of isSpread ? targets : [random.pick(targets)]) {
      for (const channel of channels) {
        const values = valuesFor(world, caller, target, names.get(target));
        values.channel = channel ?? values.channel;
        const { status, path, kind } = await callOnce(world, caller, described, values);
        if (status < 400) world.worked.add(route);
        const namesOne = route === "POST /api/terminals" || (kind !== undefined && !AMBIGUOUS.includes(kind));
        const mustFail = isForeign(target) && namesOne;
        if (isClosed ? status !== 403 : mustFail && status < 400)
          world.faults.add(`${caller.name} got ${status} from ${route} (${path}), which is not for them`);
      }
    }
  }
}

async function callOnce(world, caller, { route, scope, parameters }, values) {
  const [, kinds] = Object.entries(NAMED_IN_PATH).find(([part]) => route.includes(part)) ?? [];
  const kind = kinds && values.pick(kinds);

  function valueFor({ name, required, in: place }) {
    if (kind && place === "path" && name !== "vault") return values.name(kind);
    if (NAMES_NOTHING.test(name) || (name === "before" && route.endsWith("/versions"))) return undefined;
    if (route.includes("/memory") && name === "name") return "MEMORY.md";
    // Without a person, a change would be to the caller's own memory.
    if (route.includes("/memory") && name === "person") return PARAMETERS.person(values);
    if (!(name in PARAMETERS)) throw new Error(`Add "${name}" of ${route} to PARAMETERS.`);
    return required ? PARAMETERS[name](values) : values.maybe(PARAMETERS[name](values), 4);
  }

  const path = pathOf(
    route,
    route === "GET /vault/{vault}/api/notes"
      ? noteFilters(values)
      : Object.fromEntries(parameters.map((parameter) => [parameter.name, valueFor(parameter)])),
  );
  const forPrograms = caller.programToken && scope !== "agent:admin" ? [caller.programToken] : [];
  const headers = values.pick([...caller.credentials, ...forPrograms]);
  const { status, json } = await world.call(caller, route, path, { body: BODIES[route]?.(values), headers });
  if (route === "POST /api/download" && status === 200) await world.call(caller, "GET /api/download", json.path);
  return { status, path, kind };
}
