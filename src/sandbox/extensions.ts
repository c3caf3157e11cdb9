import { basename, dirname, join } from "node:path";
import type { Extension, ExtensionKind } from "../core/extensions.ts";
import { isWithin } from "../core/ports/sandbox.ts";
import { type Host, trace } from "./host.ts";

// People keep these folders in dotfiles, and link to them whole, by the skill or by the file. A link is followed only
// to more of the same kind, so that one in a folder from someone else cannot bring in a key.

const SKILL_FILE = "SKILL.md";
const PLUGIN_PARTS = [".claude-plugin", ".mcp.json", "agents", "commands", "hooks", "skills"];
/** Claude Code leaves this in a version of a plugin that it has replaced. */
const REPLACED = ".orphaned_at";
const MAX_DEPTH = 5;
export const MAX_ENTRIES = 5000;

/** Puts version 1.10 of a plugin after 1.9. */
const byNumbers = new Intl.Collator("en", { numeric: true }).compare;

interface Search {
  host: Host;
  /** Shows what a link leads to in the sandbox. False if that may not be shown. */
  follow(link: string): boolean;
  /** Told of a link that is not followed, and why. */
  skip(link: string, reason: string): void;
}

type Found = Omit<Extension, "kind">;

/** What a folder holds of one kind. Undefined if it is too large to look through. */
export function findExtensions(kind: ExtensionKind, root: string, { host, follow, skip }: Search): Found[] | undefined {
  let seen = 0;
  const has = (folder: string, name: string) => trace(host, join(folder, name)).kind !== "missing";

  /** `isWanted` is asked about the real path of each entry that is a link out of the root. */
  function entriesOf(folder: string, isWanted: (real: string, name: string) => boolean, wanted: string) {
    const names = host.list(folder).filter((name) => !name.startsWith(".") && name !== "node_modules");
    seen += names.length;
    if (seen > MAX_ENTRIES) return [];
    return names.sort().flatMap((name) => {
      const path = join(folder, name);
      const entry = host.entry(path);
      if (entry.kind !== "link") return { name, path, isFolder: entry.kind === "folder" };
      const { real, kind } = trace(host, path);
      const isInside = isWithin(real, root) || isWithin(real, folder);
      if (kind === "missing") skip(path, `it leads to ${real}, which does not exist`);
      else if (isWithin(folder, real) || isWithin(root, real)) skip(path, "it leads to a folder above itself");
      else if (!isInside && !isWanted(real, name)) skip(path, `it leads to ${real}, which is not ${wanted}`);
      else return { name, path: real, isFolder: kind === "folder", link: path };
      return [];
    });
  }

  const isShown = ({ link }: { link?: string }) => link === undefined || follow(link);
  const isMarkdown = (path: string) => path.endsWith(".md") && host.entry(path).kind === "file";

  /** Of a linked folder only the Markdown files are shown, each by its path through the link. */
  function markdownIn(folder: string, prefix: string[]): Found[] {
    const isWanted = (real: string) => isMarkdown(real) || host.entry(real).kind === "folder";
    return entriesOf(folder, isWanted, "Markdown").flatMap(({ name, path, isFolder }) => {
      if (isFolder) return prefix.length < MAX_DEPTH ? markdownIn(path, [...prefix, name]) : [];
      const spelt = join(root, ...prefix, name);
      return name.endsWith(".md") && (spelt === path || follow(spelt)) ? { name: join(...prefix, name), path } : [];
    });
  }

  /** A skill whose own file is a link is put together from its entries, as GNU Stow and Home Manager lay it out. */
  function skillAt(name: string, folder: string): Found[] {
    const { real: file, links } = trace(host, join(folder, SKILL_FILE));
    const isPart = (real: string, name: string) =>
      name === SKILL_FILE ? isMarkdown(real) : basename(file) === SKILL_FILE && isWithin(real, dirname(file));
    const partsOf = (folder: string) => entriesOf(folder, isPart, "part of this skill").filter(isShown);
    const assemble = (folder: string, prefix: string[]): Found[] =>
      partsOf(folder).flatMap(({ name, path, isFolder, link }) =>
        isFolder && !link && prefix.length < MAX_DEPTH
          ? assemble(path, [...prefix, name])
          : { name: join(...prefix, name), path },
      );
    if (links.length > 0) return assemble(folder, [name]);
    // An ordinary skill is shown as one folder. It is walked only to follow its links, or to warn of them.
    partsOf(folder);
    return [{ name, path: folder }];
  }

  /** The root if it is one itself, and otherwise those in it. */
  function foldersThat(isOne: (folder: string) => boolean, wanted: string): Found[] {
    if (isOne(root)) return [{ name: basename(root), path: root }];
    return entriesOf(root, isOne, wanted).filter((entry) => isOne(entry.path) && isShown(entry));
  }

  function find(): Found[] {
    switch (kind) {
      case "skills":
        return foldersThat((folder) => has(folder, SKILL_FILE), "a skill").flatMap(({ name, path }) =>
          skillAt(name, path),
        );
      case "plugins": {
        const isPlugin = (folder: string) => PLUGIN_PARTS.some((part) => has(folder, part)) && !has(folder, REPLACED);
        return foldersThat(isPlugin, "a plugin").sort((one, other) => byNumbers(one.name, other.name));
      }
      default:
        return markdownIn(root, []);
    }
  }

  const found = find().map(({ name, path }) => ({ name, path }));
  return seen > MAX_ENTRIES ? undefined : found;
}
