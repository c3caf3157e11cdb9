import { execFile } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { poll } from "./poll.ts";
import { scratchFolder } from "./scratch.ts";
import { actAs } from "./users.ts";

const IDENTITY = { NAME: "Owner", EMAIL: "owner@example.test" };

/** A folder of the owner's with `project` in it, and their shell, which has the real git and none of this machine's settings. */
export function ownersFolder(user) {
  const scratch = scratchFolder();
  const root = scratch.path;
  const project = join(root, "project");
  mkdirSync(project);
  actAs(user).own(root);
  const env = {
    PATH: process.env.PATH,
    HOME: root,
    GIT_CONFIG_NOSYSTEM: "1",
    ...{ GIT_CONFIG_COUNT: "2", GIT_CONFIG_KEY_0: "init.defaultBranch", GIT_CONFIG_VALUE_0: "main" },
    ...{ GIT_CONFIG_KEY_1: "protocol.file.allow", GIT_CONFIG_VALUE_1: "always" },
    ...Object.fromEntries(
      ["AUTHOR", "COMMITTER"].flatMap((role) =>
        Object.entries(IDENTITY).map(([key, value]) => [`GIT_${role}_${key}`, value]),
      ),
    ),
  };

  async function sh(script) {
    const { stdout } = await promisify(execFile)("bash", ["-ec", script], { cwd: project, env, ...actAs(user).ids });
    return stdout.trimEnd();
  }

  return {
    root,
    project,
    sh,
    /** A command that shows it has run on the host. In a sandbox it cannot write there. */
    payload: `touch ${root}/ran`,

    /** Runs the owner's everyday commands in these folders, and says whether the payload ran. */
    async isHit(...folders) {
      const everyday =
        "git status; git diff; git log -p; git commit -qam x --allow-empty; git checkout -qB other; git push";
      await sh(
        folders.map((folder) => `(cd ${folder} && { ${everyday}; }) </dev/null >/dev/null 2>&1 || true`).join("\n"),
      );
      return existsSync(join(root, "ran"));
    },

    [Symbol.dispose]: () => scratch[Symbol.dispose](),
  };
}

/** Makes a repository in the current folder, with one commit. */
export const FIRST_COMMIT = "git init -q; echo one >file; git add .; git commit -qm First";

/** A message that has the scripted model run shell commands. */
const script = (commands) => `RUN bash --norc -ec "$(base64 -d <<<${Buffer.from(commands).toString("base64")})" 2>&1`;

function outputOf(reply) {
  if (!reply.startsWith("result: ")) throw new Error(reply);
  return reply.slice("result: ".length).replace(/^\(Bash completed with no output\)$/, "");
}

/** An agent's thread with this subject, or its only one. */
export function threadOf({ tandem }, agent, subject) {
  async function id() {
    const { threads } = await tandem.api("GET", `/api/threads?channel=${agent.name}`);
    return threads.find((thread) => thread.subject === subject).id;
  }
  return {
    id,
    run: async (commands) => outputOf(await agent.ask({ text: script(commands), subject })),
    changes: async (query = "") => tandem.api("GET", `/api/threads/${await id()}/changes?${query}`),
    post: async (action, body) => tandem.request("POST", `/api/threads/${await id()}/${action}`, body),
  };
}

/** Adds an agent to a shared daemon, and has it run shell commands that must succeed. */
export async function addCoder(shared, spec) {
  const agent = await shared.addAgent({ network: "restricted", ...spec });
  return {
    ...agent,
    run: async (commands) => outputOf(await agent.ask(script(commands))),

    /** The owner acts after the agent's first commands, and before its turn has ended. */
    async runAround(owner, { before = ":", meanwhile, after = ":" }) {
      const reply = agent.ask(script(`${before}\ntouch .waits; until [ ! -e .waits ]; do sleep 0.05; done\n${after}`));
      await poll(() => existsSync(join(owner.project, ".waits"))).toBe(true);
      await meanwhile();
      await owner.sh("rm .waits");
      return outputOf(await reply);
    },
  };
}

/** Tries each command, and prints those that succeed. */
export const refused = (...commands) =>
  commands.map((command) => `if (${command}) 2>/dev/null; then echo '${command}'; fi`).join("\n");
