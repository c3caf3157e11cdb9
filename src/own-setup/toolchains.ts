import { basename, dirname, join } from "node:path";
import { realHost, realPathOf } from "../sandbox/host.ts";
import { kindOf } from "../workspaces/files.ts";
import { createVersions, type Pin } from "./versions.ts";

// A version manager's shims and its own folder stay outside: that is where its credentials are. The agent gets the
// installed programs themselves. Nothing is run to find them, since a manager would obey files in the workspace.

export interface Toolchain {
  manager: string;
  /** Such as `Node v22.11.0`. */
  title: string;
  /** The files and folders to show read-only, and the folders to put on PATH. */
  shown: string[];
  path: string[];
}

interface Machine {
  home: string;
  env: Record<string, string | undefined>;
  /** Its files say which versions it wants. */
  workspace?: string;
  /** Told of a version that is wanted and not installed, and of a file that cannot be read. */
  warn(text: string): void;
}

const MAX_ALIASES = 5;

const isFolder = (path: string) => kindOf(realPathOf(path)) === "folder";
const isFile = (path: string) => kindOf(realPathOf(path)) === "file";

/** The managers keep their aliases as links, which do not count. */
const foldersIn = (parent: string) =>
  realHost.list(parent).filter((name) => !name.startsWith(".") && kindOf(join(parent, name)) === "folder");

/**
 * The folders of an installed version, without the settings that can hold a registry's token: `pip.conf` and `.condarc`
 * at its top, `npmrc` and `gemrc` in `etc`, and those of the owner's virtual environments in `envs`.
 */
const withoutSettings = (prefix: string) =>
  foldersIn(prefix).flatMap((name) => (name === "etc" || name === "envs" ? [] : join(prefix, name)));

/** What nvm, fnm, mise, pyenv, uv and rustup have installed: of each the version that the workspace wants, or else the owner's default. */
export function findToolchains(machine: Machine): Toolchain[] {
  const { home, env, workspace } = machine;
  const { choose, plain, toml, pinned } = createVersions(machine.warn);
  const data = env.XDG_DATA_HOME || join(home, ".local/share");
  const inWorkspace = (...names: string[]) => (workspace ? names.map((name) => join(workspace, name)) : []);
  const nodePins = () => [
    ...inWorkspace(".nvmrc", ".node-version").map(plain),
    ...pinned("node", inWorkspace(".tool-versions")),
  ];
  const pythonPins = () => [
    ...inWorkspace(".python-version").map(plain),
    ...pinned("python", inWorkspace(".tool-versions")),
  ];
  const fromPrefix = (title: string, prefix: string) => ({
    title,
    shown: withoutSettings(prefix),
    path: [join(prefix, "bin")],
  });

  const managers: Record<string, () => Omit<Toolchain, "manager"> | undefined> = {
    nvm() {
      const roots = [env.NVM_DIR, join(home, ".nvm"), join(env.XDG_CONFIG_HOME || join(home, ".config"), "nvm")];
      const root = roots.find((root) => root && isFolder(join(root, "versions/node")));
      if (!root) return undefined;
      const resolved = (pin: Pin, depth = 0): Pin => {
        const alias =
          pin && depth < MAX_ALIASES && !pin.version.includes("..") && plain(join(root, "alias", pin.version));
        return alias && pin ? resolved({ ...pin, version: alias.version }, depth + 1) : pin;
      };
      const pins = [...nodePins(), plain(join(root, "alias/default"))].map((pin) => resolved(pin));
      const version = choose("nvm", foldersIn(join(root, "versions/node")), pins);
      return version === undefined ? undefined : fromPrefix(`Node ${version}`, join(root, "versions/node", version));
    },

    fnm() {
      const roots = [env.FNM_DIR, join(data, "fnm"), join(home, ".fnm"), join(home, "Library/Application Support/fnm")];
      const root = roots.find((root) => root && isFolder(join(root, "node-versions")));
      if (!root) return undefined;
      const alias = (name: string): Pin => {
        const file = join(root, "aliases", name.replace("/", "-"));
        return kindOf(file) === "link" ? { file, version: basename(dirname(realPathOf(file))) } : undefined;
      };
      const pins = [...nodePins().map((pin) => (pin && alias(pin.version)) ?? pin), alias("default")];
      const version = choose("fnm", foldersIn(join(root, "node-versions")), pins);
      if (version === undefined) return undefined;
      return fromPrefix(`Node ${version}`, join(root, "node-versions", version, "installation"));
    },

    mise() {
      const installs = join(env.MISE_DATA_DIR || join(data, "mise"), "installs");
      const own = env.MISE_CONFIG_DIR || join(env.XDG_CONFIG_HOME || join(home, ".config"), "mise");
      const files = [
        ...inWorkspace("mise.local.toml", "mise.toml", ".mise.toml", ".config/mise.toml", ".tool-versions"),
        ...[join(own, "config.toml"), join(home, ".tool-versions")],
      ];
      const tools = foldersIn(installs).flatMap((tool) => {
        const version = choose("mise", foldersIn(join(installs, tool)), pinned(tool, files));
        if (version === undefined) return [];
        const [title, prefix] = [`${tool} ${version}`, join(installs, tool, version)];
        if (["node", "python", "ruby"].includes(tool)) return fromPrefix(title, prefix);
        // Other tools lie as their archives unpack.
        const inner = foldersIn(prefix).map((name) => join(prefix, name));
        const places = [join(prefix, "bin"), ...inner.map((folder) => join(folder, "bin"))];
        const hasFiles = (folder: string) => realHost.list(folder).some((name) => isFile(join(folder, name)));
        return { title, shown: [prefix], path: [[...places, prefix, ...inner].find(hasFiles) ?? prefix] };
      });
      return together(tools);
    },

    pyenv() {
      const root = env.PYENV_ROOT || join(home, ".pyenv");
      const installed = foldersIn(join(root, "versions"));
      if (installed.length === 0) return undefined;
      const version = choose("pyenv", installed, [...pythonPins(), plain(join(root, "version"))]);
      return version === undefined ? undefined : fromPrefix(`Python ${version}`, join(root, "versions", version));
    },

    uv() {
      const places = [env.UV_INSTALL_DIR, env.XDG_BIN_HOME, join(home, ".local/bin"), join(home, ".cargo/bin")];
      const bin = places.find((place) => place && isFile(join(place, "uv")));
      const programs = bin && { title: "uv", shown: [join(bin, "uv"), join(bin, "uvx")].filter(isFile), path: [bin] };
      const root = env.UV_PYTHON_INSTALL_DIR || join(data, "uv/python");
      const byVersion = new Map(foldersIn(root).map((name) => [name.replace(/^cpython-([^-]+).*/, "$1"), name]));
      const version = byVersion.size > 0 ? choose("uv", [...byVersion.keys()], pythonPins()) : undefined;
      // All of the folder, since a virtual environment reaches its Python through a link there.
      const python = version && {
        title: `Python ${version}`,
        shown: [root],
        path: [join(root, byVersion.get(version) ?? "", "bin")],
      };
      return together([programs || [], python || []].flat());
    },

    rustup() {
      const root = env.RUSTUP_HOME || join(home, ".rustup");
      const installed = foldersIn(join(root, "toolchains"));
      if (installed.length === 0) return undefined;
      const channelIn = (file: string) => toml(file, (table) => Object(table.toolchain).channel);
      const pins = [
        ...inWorkspace("rust-toolchain").map((file) =>
          plain(file)?.version.startsWith("[") ? channelIn(file) : plain(file),
        ),
        ...inWorkspace("rust-toolchain.toml").map(channelIn),
        toml(join(root, "settings.toml"), (table) => table.default_toolchain),
      ];
      const version = choose("rustup", installed, pins);
      if (version === undefined) return undefined;
      const prefix = join(root, "toolchains", version);
      return {
        title: `Rust ${version.replace(/-(x86_64|aarch64).*/, "")}`,
        shown: [prefix],
        path: [join(prefix, "bin")],
      };
    },
  };

  return Object.entries(managers).flatMap(([manager, find]) => {
    const found = find();
    return found?.path.every(isFolder) ? { manager, ...found } : [];
  });
}

function together(parts: Omit<Toolchain, "manager">[]): Omit<Toolchain, "manager"> | undefined {
  const usable = parts.filter(({ path }) => path.every(isFolder));
  if (usable.length === 0) return undefined;
  return {
    title: usable.map(({ title }) => title).join(", "),
    shown: usable.flatMap(({ shown }) => shown),
    path: usable.flatMap(({ path }) => path),
  };
}
