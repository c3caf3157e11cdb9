import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { FIELDS } from "../agents/fields.ts";
import type { Agent, EditableFields } from "../core/agent.ts";
import { EXTENSION_KINDS } from "../core/extensions.ts";
import type { Offer } from "../core/ports/own-setup.ts";
import type { Sandbox } from "../core/ports/sandbox.ts";
import { realPathOf } from "../sandbox/host.ts";
import { createHostGit, userConfigFiles } from "../workspaces/git/host-git.ts";
import { extensionOffers } from "./claude-folder.ts";
import { findToolchains } from "./toolchains.ts";

type Offered = keyof Offer["adds"];

/** The parts of the owner's set-up that the agent does not have yet. A warning names each that cannot be offered. */
export async function findOffers(agent: Agent, sandbox: Sandbox): Promise<{ offers: Offer[]; warnings: string[] }> {
  const warnings = new Set<string>();
  const warn = (text: string) => void warnings.add(text);
  if (agent.backend === "attached") return { offers: [], warnings: [] };
  const found = [
    ...toolchainOffers(agent, sandbox, warn),
    ...extensionOffers(warn),
    ...(await authorOffers(agent, sandbox)),
  ];
  const offers = found.filter((offer) => {
    const changes = withOffers(agent, [offer]);
    if (Object.keys(changes).length === 0) return false;
    const problem = sandbox.check({ ...agent, ...changes });
    if (problem) warn(`${offer.title} cannot be added: ${problem}`);
    return !problem;
  });
  return { offers, warnings: [...warnings] };
}

/** The fields that change when these offers are taken. A new toolchain comes first on PATH. */
export function withOffers<Fields extends Pick<EditableFields, Offered>>(
  fields: Fields,
  offers: Offer[],
): Partial<Pick<Fields, Offered>> {
  const changes: Record<string, unknown> = {};
  for (const field of [...EXTENSION_KINDS, "path"] as const) {
    const added = offers.flatMap(({ adds }) => adds[field] ?? []).filter((path) => !fields[field].includes(path));
    if (added.length > 0)
      changes[field] = field === "path" ? [...added, ...fields[field]] : [...fields[field], ...added];
  }
  const taken = fields.mounts.map(({ hostPath, mountPath = hostPath }) => mountPath);
  const mounts = offers.flatMap(({ adds }) => adds.mounts ?? []).filter(({ mountPath }) => !taken.includes(mountPath));
  if (mounts.length > 0) changes.mounts = [...fields.mounts, ...mounts];
  for (const { adds } of offers) if (adds.gitAuthor) changes.gitAuthor = adds.gitAuthor;
  return changes as Partial<Pick<Fields, Offered>>;
}

function toolchainOffers({ workspace, tools }: Agent, { backend }: Sandbox, warn: (text: string) => void): Offer[] {
  if (tools && !tools.includes("Bash")) return [];
  // Scripts name their interpreter by the path that it was installed at, but sandbox-runtime has only real paths.
  const inside = backend === "bubblewrap" ? (path: string) => path : realPathOf;
  return findToolchains({ home: homedir(), env: process.env, workspace, warn }).map(
    ({ manager, title, shown, path }) => ({
      id: manager,
      kind: "toolchain",
      title: `${title} from ${manager}`,
      detail: `The programs in ${path.join(", ")} and their libraries, read-only. The credentials beside them stay hidden.`,
      adds: {
        mounts: shown.map(inside).map((hostPath) => ({ hostPath, mountPath: hostPath, mode: "ro" })),
        path: path.map(inside),
      },
    }),
  );
}

/** Takes the name from the owner's own files. The workspace only decides which of their `includeIf` sections apply. */
async function authorOffers({ workspace, gitAuthor }: Agent, sandbox: Sandbox): Promise<Offer[]> {
  if (!workspace || gitAuthor) return [];
  const git = createHostGit(() => sandbox.hostProgram("git"));
  const gitDir = join(workspace, ".git");
  async function setting(key: string): Promise<string | undefined> {
    for (const file of userConfigFiles().filter(existsSync)) {
      const args = [`--git-dir=${gitDir}`, "config", "--includes", "--file", file, "--get", key];
      const value = await git(args, { env: { HOME: homedir() } }).catch(() => "");
      if (value.trim()) return value.trim();
    }
    return undefined;
  }
  const [name, email] = await Promise.all(["user.name", "user.email"].map(setting));
  const author = `${name} <${email}>`;
  if (!name || !email || !FIELDS.gitAuthor.safeParse(author).success) return [];
  const detail = `Its commits are by ${author}, in place of Tandem agent.`;
  return [
    { id: "git-author", kind: "gitAuthor", title: "Your name on its commits", detail, adds: { gitAuthor: author } },
  ];
}
