import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder, writeFiles } from "../../test/support/scratch.ts";
import { findToolchains } from "./toolchains.ts";

const each = (versions, pathOf) => Object.fromEntries(versions.map((version) => [pathOf(version), ""]));
const NVM = each(["v9.0.0", "v20.1.0", "v20.10.0", "v22.2.0"], (version) => `.nvm/versions/node/${version}/bin/node`);
const FNM = each(
  ["v20.1.0", "v22.2.0"],
  (version) => `.local/share/fnm/node-versions/${version}/installation/bin/node`,
);
const PYENV = each(["3.1.5", "3.10.2", "pypy3.11"], (version) => `.pyenv/versions/${version}/bin/python`);
const RUSTUP = each(["1.80.0", "nightly", "stable"], (name) => `.rustup/toolchains/${name}-x86_64-linux/bin/cargo`);
const MISE = each(
  ["node/20.1.0/bin/node", "node/22.2.0/bin/node", "go/1.22.0/bin/go", "go/1.23.0/bin/go", "jq/1.7/jq"],
  (path) => `.local/share/mise/installs/${path}`,
);

/** A value that begins with `->` is a link. */
function find(files) {
  using folder = scratchFolder();
  const home = folder.path;
  for (const [file, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, file)), { recursive: true });
    if (text.startsWith("-> ")) symlinkSync(text.slice(3), join(home, file));
    else writeFiles(home, { [file]: text });
  }
  const warnings = [];
  const found = findToolchains({ home, env: {}, workspace: join(home, "w"), warn: (text) => warnings.push(text) });
  return JSON.parse(JSON.stringify({ ...found[0], warnings }).replaceAll(`${home}/`, ""));
}

test.each([
  [NVM, {}, "Node v22.2.0"],
  [NVM, { ".nvm/alias/default": "20\n" }, "Node v20.10.0"],
  [NVM, { ".nvm/alias/default": "22", "w/.nvmrc": "\uFEFF# ours\r\nv20.1 \r\n" }, "Node v20.1.0"],
  [NVM, { "w/.nvmrc": "lts/*", ".nvm/alias/lts/*": "lts/iron", ".nvm/alias/lts/iron": "v20.10.0" }, "Node v20.10.0"],
  [FNM, { ".local/share/fnm/aliases/default": "-> ../node-versions/v20.1.0/installation" }, "Node v20.1.0"],
  [FNM, { "w/.tool-versions": "nodejs 20.1.0" }, "Node v20.1.0"],
  [PYENV, { ".pyenv/version": "system" }, "Python 3.10.2"],
  [PYENV, { "w/.python-version": "3.1" }, "Python 3.1.5"],
  [RUSTUP, { ".rustup/settings.toml": 'default_toolchain = "nightly-x86_64-linux"' }, "Rust nightly"],
  [RUSTUP, { "w/rust-toolchain.toml": '[toolchain]\nchannel = "1.80"' }, "Rust 1.80.0"],
  [RUSTUP, { "w/rust-toolchain": '[toolchain]\nchannel = "nightly"' }, "Rust nightly"],
  [
    MISE,
    { "w/mise.toml": '[tools]\nnode = { version = "20" }', ".config/mise/config.toml": 'tools.go = ["1.22"]' },
    "go 1.22.0, jq 1.7, node 20.1.0",
  ],
])("the version is the project's, then the owner's default, then the newest: %#", (installed, files, title) => {
  expect(find({ ...installed, ...files })).toMatchObject({ title, warnings: [] });
});

test("a version that is not installed, and a file that cannot be read, are named", () => {
  expect(find({ ...NVM, "w/.nvmrc": "2" })).toMatchObject({
    title: "Node v22.2.0",
    warnings: ["w/.nvmrc asks for 2, which nvm has not installed. Install it to have it offered."],
  });
  expect(find({ ...RUSTUP, "w/rust-toolchain.toml": "[toolchain" }).warnings).toEqual([
    expect.stringContaining("w/rust-toolchain.toml cannot be read"),
  ]);
});

test.each([
  [["bin/node", "lib/npm", "etc/npmrc"].map((file) => `.nvm/versions/node/v1/${file}`), ["v1/bin", "v1/lib"]],
  [["bin/python", "pip.conf", ".condarc", "envs/a/pip.conf"].map((file) => `.pyenv/versions/3/${file}`), ["3/bin"]],
  [["bin/ruby", "etc/gemrc"].map((file) => `.local/share/mise/installs/ruby/3/${file}`), ["3/bin"]],
  [[".rustup/toolchains/stable/bin/cargo", ".cargo/bin/cargo", ".cargo/credentials.toml"], ["toolchains/stable"]],
  [
    [
      ".cargo/bin/uv",
      ".cargo/bin/other",
      ".local/share/uv/python/cpython-3-linux/bin/python",
      ".local/share/uv/credentials/a",
    ],
    ["bin/uv", "uv/python"],
  ],
])("of %j only the programs are shown", (files, shown) => {
  const found = find(each(files, String));
  expect(found.shown.map((path) => path.split("/").slice(-2).join("/"))).toEqual(shown);
});
