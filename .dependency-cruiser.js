/** The folders of src, each with the others that it may import. A folder without a row may import none. */
const MAY_IMPORT = {
  core: [],
  network: ["core"],
  db: ["core"],
  queue: ["core", "db"],
  people: ["core", "db"],
  auth: ["core", "db", "people"],
  agents: ["core", "db", "queue"],
  credentials: ["core", "db", "agents"],
  budgets: ["core", "db", "people", "queue", "agents", "credentials"],
  conversations: ["core", "db", "people", "queue", "agents", "budgets"],
  approvals: ["core", "db", "people", "queue", "agents", "conversations"],
  speech: ["core", "db", "queue", "agents", "credentials", "conversations"],
  alerts: ["core", "db", "queue", "agents", "conversations", "approvals"],
  turns: ["core", "db", "people", "queue", "agents", "credentials", "budgets", "conversations", "approvals"],
  schedules: ["core", "db", "queue", "agents", "conversations"],
  channels: ["core", "db", "people", "queue", "agents", "conversations", "approvals"],
  transports: ["core", "network"],
  attached: ["core", "db", "people", "queue", "agents", "conversations", "approvals", "channels"],
  terminals: ["core", "db", "queue", "agents", "credentials", "budgets", "conversations", "turns"],
  cluster: ["core", "db", "queue", "agents", "conversations", "turns", "terminals"],
  vault: ["core", "db", "people", "queue", "agents", "conversations", "schedules"],
  preview: ["core", "db", "queue", "conversations"],
  claude: ["core"],
  gateway: ["core", "network"],
  "remote-mcp": ["core", "network", "db", "people", "agents", "credentials", "gateway"],
  sandbox: ["core", "network", "gateway"],
  workspaces: ["core", "sandbox"],
  "folder-sync": ["core", "db", "workspaces"],
  operations: ["core", "db", "queue", "budgets"],
  membership: [
    "core",
    "db",
    "queue",
    "people",
    "auth",
    "agents",
    "credentials",
    "budgets",
    "conversations",
    "turns",
    "schedules",
    "channels",
  ],
  memory: ["core", "db", "people", "agents", "conversations", "vault", "workspaces"],
  review: ["core", "db", "queue", "agents", "credentials", "conversations", "vault"],
  "own-setup": ["core", "db", "agents", "conversations", "turns", "sandbox", "workspaces"],
  mcp: ["core", "turns", "schedules", "vault", "memory"],
  http: [
    "core",
    "auth",
    "agents",
    "credentials",
    "budgets",
    "conversations",
    "approvals",
    "alerts",
    "speech",
    "turns",
    "schedules",
    "channels",
    "attached",
    "terminals",
    "vault",
    "operations",
    "membership",
    "memory",
    "preview",
    "review",
    "own-setup",
    "remote-mcp",
    "mcp",
  ],
  parachute: ["core", "db", "agents", "credentials", "conversations", "turns", "schedules", "channels", "vault"],
  demo: [],
  daemon: ["(?!cli/)[^/]+"],
  cli: ["[^/]+"],
};

const TESTS = "\\.test\\.tsx?$|^test/";
/** The pieces of the daemon's code that the web app runs too. */
const SHARED_WITH_WEB = "^src/core/(live-answer|audience|principal|commands|log)\\.ts$";
/** `doctor --fix` installs what set-up does. The build takes this file in, so it need not be published. */
const PROGRAM_PLAN = "^scripts/setup/program-plan\\.js$";
const BUNDLED = ["^web/", SHARED_WITH_WEB];
const OURS = "^(src|web|bin|scripts)/";

/** @param {string[]} folders */
const inSrc = (folders) => `^src/(${folders.join("|")})/`;

/**
 * @param {string} name
 * @param {import("dependency-cruiser").IFromRestriction} from
 * @param {import("dependency-cruiser").IToRestriction} to
 */
const forbid = (name, from, to) => ({ name, severity: "error", from, to });

export default {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) =>
      forbid(
        `imports-of-${folder}`,
        { path: inSrc([folder]) },
        { path: OURS, pathNot: [inSrc([folder, ...allowed]), ...(folder === "cli" ? [PROGRAM_PLAN] : [])] },
      ),
    ),
    forbid(
      "folder-without-a-row",
      { path: "^src/([^/]+)", pathNot: inSrc(Object.keys(MAY_IMPORT)) },
      { path: OURS, pathNot: "^src/$1/" },
    ),
    forbid("imports-of-web", { path: "^web/" }, { path: OURS, pathNot: ["^web/", inSrc(["core", "http"])] }),
    forbid(
      "web-imports-only-types",
      { path: BUNDLED },
      { path: "^src/", pathNot: SHARED_WITH_WEB, dependencyTypesNot: ["type-only"] },
    ),
    // These two run before any package is installed, and scripts is not published.
    forbid("imports-of-bin", { path: "^bin/" }, { pathNot: "^bin/", dependencyTypesNot: ["core"] }),
    forbid("imports-of-scripts", { path: "^scripts/" }, { pathNot: "^(bin|scripts)/", dependencyTypesNot: ["core"] }),
    forbid("no-test-code", { path: OURS }, { path: TESTS }),
    forbid("no-cycles", { path: OURS }, { circular: true }),
  ].map((rule) => ({ ...rule, from: { ...rule.from, pathNot: [TESTS, rule.from.pathNot ?? []].flat() } })),
  options: {
    doNotFollow: { path: "node_modules" },
    // Without this, an import of types alone goes unseen.
    tsPreCompilationDeps: true,
  },
};
