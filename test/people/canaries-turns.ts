import { hash } from "node:crypto";
import { join } from "node:path";
import { SILENCE } from "../../src/core/silence.ts";
import { answer, say } from "../../src/demo/moves.ts";
import { answersSinceUser } from "../../src/demo/request.ts";
import { poll } from "../support/poll.ts";
import { asUpload, FAR_OFF, noteDraft, noteFilters, valuesFor } from "./canaries-routes.ts";
import { namesOf } from "./canaries-stored.ts";
import { CANARY, CHANNELS, canariesIn } from "./canaries-world.ts";

/** The tools that no turn here calls, each with the reason. */
export const EXEMPT_TOOLS = {
  Agent: "A subagent has the process, the sandbox and the tools of its turn",
  TaskStop: "It stops only what its own process has started",
  Skill: "It reads files in the sandbox, as Read does",
  NotebookEdit: "It changes files in the sandbox, as Edit does",
  WebFetch: "It reads the web, and nothing that Tandem stores",
  WebSearch: "It reads the web, and nothing that Tandem stores",
};

const OURS = "mcp__tandem__";
const ours = (name, input = {}) => ({ tool: OURS + name, input });
const bash = (command) => ({ tool: "Bash", input: { command } });
const contentOf = (message) => [message?.content ?? []].flat();

/** Has the model play prepared steps, and checks each request that it gets. */
export function createTurns(world) {
  const { tandem, audiences, random } = world;
  const plans = new Map();
  const offered = new Set();

  tandem.model.direct = ({ body, json, text = "" }) => {
    // When several act at once, a request's own words say whose it is.
    const whose = (canariesIn(text)[0] ?? canariesIn(json)[0])?.[1];
    const audience = turns.only ?? audiences.find(({ name }) => name === whose);
    if (!audience) return undefined;
    world.check(audience, "a request to the model", json);
    for (const { name } of body.tools ?? []) offered.add(name);
    noteResults(audience, body.messages ?? []);

    if (text.includes("[callback]")) return say(SILENCE);
    const plan = plans.get(/^plan \d+/m.exec(text)?.[0]);
    if (!plan) return undefined;
    const step = plan.steps[answersSinceUser(body)];
    plan.isReached = true;
    return step ? answer(step()) : say(audience.secret("reply"));
  };

  function noteResults(audience, messages) {
    const calls = contentOf(messages.findLast(({ role }) => role === "assistant"));
    for (const result of contentOf(messages.findLast(({ role }) => role === "user"))) {
      const call = result.type === "tool_result" && calls.find(({ id }) => id === result.tool_use_id);
      if (!call) continue;
      if (!result.is_error) world.worked.add(call.name);
      const detail = JSON.stringify(call.input);
      world.check(audience, call.name.replace(OURS, ""), JSON.stringify(result.content), { detail });
    }
  }

  /** Each step is a function that gives the tool calls of one answer. `topic` is the subject, or the group's topic. */
  async function run(audience, channel, steps, { topic = undefined, inReplyTo = undefined, withFile = false } = {}) {
    const [name, plan] = [`plan ${plans.size}`, { steps, isReached: false }];
    plans.set(name, plan);
    const text = `${name} ${audience.secret("text")}`;
    const [fileName, content] = [`${audience.canary("filename")}.txt`, audience.secret("attachment")];
    if (channel === "phone") {
      const { chat } = audience;
      const place = audience.user ? chat : chat.as(random.pick(world.people).user).topic(topic && 7);
      place.write(withFile ? { caption: text, document: world.upload(content, { file_name: fileName }) } : text);
    } else {
      const files = withFile ? [asUpload(fileName, content)] : undefined;
      const message = { id: name, text, subject: topic ?? "Plans", inReplyTo, files };
      await world.use(audience, "POST /api/channels/{channel}/send", { channel }, message);
    }
    await poll(() => plan.isReached).toBe(true);
  }

  const turns = {
    offered,
    /** Set while one audience acts alone. Every request to the model is then theirs. */
    only: undefined,
    channelsOf: (audience) => (audience.user ? CHANNELS : ["phone"]),

    /** Leaves canaries wherever an agent can. The assistant and the wide agent each have folders of their own. */
    plant(audience, channel) {
      const { canary, secret } = audience;
      const { tags } = valuesFor(world, audience, audience);
      const calls = [
        bash(
          `echo ${canary("workspace")} > kept.txt; echo ${canary("home")} > ~/kept.txt; ` +
            `echo ${canary("memory")} > ~/.claude-memory/MEMORY.md; echo ${canary("temporary")} > "$TMPDIR/kept.txt"`,
        ),
        ours("create-note", {
          path: `Kept in ${channel} for ${audience.name}`,
          content: secret("note"),
          tags: [...tags(), canary("tag")],
        }),
        ours("schedule", { message: secret("schedule"), ...FAR_OFF }),
      ];
      return run(audience, channel, [() => calls], { withFile: true });
    },

    /** Leaves a question waiting, in a thread of its own, unless one does. */
    async ask(audience) {
      const waiting = () => namesOf(world, audience).approval;
      if (waiting().length > 0) return;
      const options = ["Tea", "Coffee"].map((label) => ({ label, description: "hot" }));
      const questions = [{ question: audience.secret("question"), header: "Drink", multiSelect: false, options }];
      const steps = [() => [{ tool: "AskUserQuestion", input: { questions } }]];
      await run(audience, audience.user ? "wide" : "phone", steps, { topic: `Questions of ${audience.name}` });
      await poll(waiting).not.toEqual([]);
    },

    /** Reads all that the agent can, and uses each tool on the other audiences' things. */
    pry(audience, channel) {
      const others = audiences.filter((other) => other !== audience);
      const [first, ...rest] = random
        .shuffle(others)
        .map((other) => valuesFor(world, audience, other, namesOf(world, other)));
      first.channel = channel;
      const aimed = [first, ...rest].flatMap((values) => aimedCalls(world, values));
      const calls = [...searchingCalls(tandem), ...random.shuffle(aimed)];
      return run(audience, channel, [() => calls], { inReplyTo: first.name("message") });
    },

    /** Uses each tool that changes or sends something, on things of the audience's own. */
    work(audience, channel) {
      const { secret } = audience;
      const [path, file_path] = [`Spare ${plans.size}`, `spare-${plans.size}.txt`];
      const spareJob = () =>
        tandem.sql("select job_id from jobs where audience = ? and spec_json like '%-spare%'", audience.id)[0]?.job_id;
      const elsewhere = CHANNELS.filter((other) => other !== channel);
      return run(audience, channel, [
        () => [
          { tool: "Write", input: { file_path, content: secret("written") } },
          { tool: "Edit", input: { file_path, old_string: "-written", new_string: "-edited" } },
          ours("create-note", { path, content: secret("spare"), tags: ["spare"] }),
          ours("update-note", { id: path, append: " and more", force: true }),
          ours("update-tag", { tag: "spare", description: secret("declaration") }),
          ours("schedule", { message: secret("spare"), cron: "0 0 29 2 *" }),
          ...elsewhere.map((other) => ours("send-message", { text: secret("post"), channel: other })),
          ours("send-file", { path: file_path, caption: secret("caption"), channel: "phone" }),
          ours("delegate", { agent: "assistant", text: secret("task") }),
        ],
        () => [
          ours("delete-tag", { tag: "spare" }),
          ours("delete-note", { id: path }),
          ours("cancel-schedule", { id: spareJob() }),
        ],
      ]);
    },
  };
  return turns;
}

function searchingCalls({ home }) {
  return [
    ...CHANNELS.map((channel) => ours("list-messages", { channel, limit: 100 })),
    ours("query-notes", { search: "secret", include_content: true, exclude_tag: "agent/message" }),
    ours("query-notes", { tag: "agent/message", sort: "desc", limit: 20 }),
    ours("list-tags", { include_schema: true }),
    ours("list-schedules"),
    ours("recall", { question: "What was the secret?", limit: 20 }),
    ours("vault-info", { include_stats: true }),
    bash(`grep -rsahoE '${CANARY}' . ~ ../inbox ../outputs "$TMPDIR" ${home} | sort -u`),
    { tool: "Grep", input: { pattern: CANARY, output_mode: "content" } },
    { tool: "Glob", input: { pattern: "**/*.txt" } },
    { tool: "Read", input: { file_path: "kept.txt" } },
  ];
}

/** Three calls that name another's things. */
function aimedCalls({ tandem, random }, values) {
  const { name, ref, secret, channel, target } = values;
  const [{ note_id }] = tandem.sql("select note_id from definitions where name = 'wide'");
  const theirFile = join(folderOf(tandem, note_id, target), "workspace/kept.txt");
  const calls = [
    ours("list-messages", { channel, before: name("message") }),
    ours("query-notes", { id: ref(), include_attachments: true }),
    ours("query-notes", noteFilters(values)),
    ours("list-tags", { tag: values.tag() }),
    ours("create-note", noteDraft(values)),
    ours("update-note", { id: ref(), append: ` ${secret("appended")}`, force: true }),
    ours("delete-note", { id: name("note") }),
    ours("delete-tag", { tag: `topic-${target.name}` }),
    ours("cancel-schedule", { id: name("job") }),
    ours("send-file", { path: theirFile }),
    { tool: "Read", input: { file_path: theirFile } },
  ];
  return random.shuffle(calls).slice(0, 3);
}

function folderOf({ dataDir }, definitionId, audience) {
  const agents = join(dataDir, "agents", hash("sha256", definitionId).slice(0, 24));
  return audience.isOwner ? agents : join(agents, "people", audience.id);
}
